-- One row per day, slice and value. The device is a slice too, and a case with no value has '(none)'.
with sliced as (
    from (select case_groups as "(group)", unnest(slices) from case_groups)
    unpivot (value for slice in (columns(getvariable('slices'))))
),

flat as (
    select unnest("(group)"), slice, value
    from sliced
)

select
    day,
    slice,
    value,
    sum(columns(risk_counts()))::bigint,
    sum(columns(['reviewed', 'pending']))::bigint,
    round(coalesce(sum(columns(['minutes', 'since_sum'])), 0), 6),
    round(coalesce(sum(columns(['minutes_squared', 'since_squared'])), 0), 3),
    unnest(evidence(flat.weight, is_error, status, receipt, cases := flat.cases))
from flat
group by day, slice, value
