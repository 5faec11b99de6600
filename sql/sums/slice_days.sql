-- One row per day, slice and value. The device is a slice too, and a case with no value has '(none)'.
with sliced as (
    from (
        select
            struct_pack(
                day, is_accepted, is_error, is_certain_error, status, receipt, on_whole_day, weight, wait_minutes, pending_since
            ) as "(case)",
            unnest(slices)
        from weighted_cases
    )
    unpivot (value for slice in (columns(getvariable('slices'))))
),

flat as (
    select unnest("(case)"), slice, value
    from sliced
)

select
    day,
    slice,
    value,
    count(*) as cases,
    count(*) filter (is_accepted) as accepted,
    count(is_error) filter (is_accepted) as labelled,
    count(*) filter (is_accepted and is_error) as errors,
    count(*) filter (is_certain_error) as certain_errors,
    count(*) filter (on_whole_day) as on_whole_days,
    count(wait_minutes) as reviewed,
    round(coalesce(sum(wait_minutes), 0), 6) as minutes,
    round(coalesce(sum(wait_minutes ^ 2), 0), 3) as minutes_squared,
    count(pending_since) as pending,
    round(coalesce(sum(pending_since), 0), 6) as since_sum,
    round(coalesce(sum(pending_since ^ 2), 0), 3) as since_squared,
    unnest(evidence(flat.weight, is_error, status, receipt))
from flat
group by day, slice, value
