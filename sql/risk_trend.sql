-- One row per calendar week or month, slice and value; ('(all)', '(all)') is every case.
-- A period with an open dispute depends on the desk's latest rates, so every run builds it again.
with calendar as (
    select
        day,
        grain,
        date_trunc(grain, day)::date as first_day,
        if(grain = 'week', first_day + 6, last_day(day)) as last_day,
        day in (select day from slice_days where unadjudicated_weight > 0 or error_weight > settled_error_weight) as is_open
    from daily_coverage, (values ('week'), ('month')) as grains (grain)
    qualify first_day in (from touched_periods) or bool_or(is_open) over (partition by grain, first_day)
),

totals as (
    select
        grain,
        first_day,
        last_day,
        if(value is null, '(all)', slice) as total_slice,
        coalesce(value, '(all)') as total_value,
        sum(columns(risk_counts()))::bigint,
        merged(slice_days) as sums
    from slice_days
    join calendar using (day)
    group by grain, first_day, last_day, slice, rollup (value)
    having value is not null or slice = 'device'
),

estimates as (
    select totals.*, risk_of(totals, desk) as estimate
    from totals cross join review_reliability as desk
)

select
    grain,
    first_day,
    last_day,
    total_slice as slice,
    total_value as value,
    cases,
    accepted,
    accepted / cases as coverage,
    labelled,
    errors,
    sums.sampled,
    estimate.*
from estimates
