-- One row per case with an outcome. An adjudication beats any other label, and otherwise the latest wins.
select
    case_id,
    arg_max({'label': label, 'source': source}, (source = 'adjudication', observed_at, sequence, line))
        filter (label is not null) as verdict,
    bool_or(label is not null and source != 'complaint') as beyond_complaints
from outcomes
group by case_id
