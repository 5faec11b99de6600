-- One row per case with an outcome. An adjudication beats any other label, and otherwise the latest wins.
select
    case_id,
    arg_max({'label': label, 'source': source}, (source = 'adjudication', observed_at, sequence, line))
        filter (label is not null) as verdict,
    list(struct_pack(observed_at, source, label) order by source = 'adjudication', observed_at, sequence, line)
        filter (label is not null) as outcome_labels,
    arg_max(lower(result), (observed_at, sequence, line)) as result,
    bool_or(label is not null and source != 'complaint') as beyond_complaints,
    min(observed_at) filter (label is not null and source = 'audit') as audit_outcome_at,
    arg_min(audit_probability, (observed_at, sequence, line))
        filter (label is not null and source = 'audit') as own_audit_probability
from outcomes
group by case_id
