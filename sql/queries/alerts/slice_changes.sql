-- One row per slice value: its events and trials before `began` and from then on, beside those of all cases.
-- The earlier counts are reweighted to the later mix of devices. A slice gives its 200 values with the most events.
with sliced as (
    select
        day >= date '{began}' as is_after,
        judged_device,
        ({event})::int as event,
        {trial} as trial,
        unnest({names}) as slice,
        unnest(slice_values) as value
    from {cases}
    where {counted}
),

counts as (
    select
        is_after, judged_device, slice, coalesce(value, '(none)') as value,
        count(*) as cases, count(*) filter (event = 1) as events, sum(trial::decimal(9, 6))::double as trials
    from sliced
    group by all
),

mixes as (
    select
        judged_device,
        sum(trials) filter (is_after) / sum(sum(trials) filter (is_after)) over () as share_after,
        sum(trials) filter (not is_after) / sum(sum(trials) filter (not is_after)) over () as share_before
    from counts
    group by judged_device
),

weighted as (
    select *, if(is_after, 1, if(share_after > 0, least(share_after / share_before, 5), 0)) as weight
    from counts
    join mixes using (judged_device)
),

by_value as (
    select
        slice,
        value,
        sum(if(is_after, cases, 0))::double as cases,
        round(sum(if(is_after, events, 0)), 6)::double as events_after,
        round(sum(if(is_after, trials, 0)), 6) as trials_after,
        round(sum(if(is_after, 0, weight * events)), 6) as events_before,
        round(sum(if(is_after, 0, weight * trials)), 6) as trials_before
    from weighted
    group by slice, value
)

select *, sum(columns('^(cases|.*_after|.*_before)$')) over (partition by slice) as "all_\1"
from by_value
qualify events_after > 0 and row_number() over (partition by slice order by events_after desc, value) <= 200
order by slice != 'device', slice, value
