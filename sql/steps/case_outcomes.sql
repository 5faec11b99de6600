-- One row per case with an outcome. The last of `outcome_labels` decides: an adjudication, or else the latest.
select
    case_id,
    list(struct_pack(observed_at, source, label) order by source = 'adjudication', observed_at, sequence, line)
        filter (label is not null) as outcome_labels,
    arg_max(lower(result), (observed_at, sequence, line)) as result,
    arg_min_null(audit_probability, (observed_at, sequence, line))
        filter (label is not null and source = 'audit') as own_audit_probability
from outcomes
group by case_id
