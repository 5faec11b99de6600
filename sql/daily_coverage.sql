-- One row per local day, with no gaps. Fallbacks count as referred: they are work for the desk.
with calendar as (
    select unnest(generate_series(min(day), max(day), interval 1 day))::date as day
    from daily_devices
),

totals as (
    select
        day,
        coalesce(sum(cases), 0)::bigint as cases,
        coalesce(sum(accepted), 0)::bigint as accepted,
        coalesce(sum(fallbacks), 0)::bigint as fallbacks
    from calendar
    left join daily_devices using (day)
    group by day
)

select
    day,
    cases,
    accepted,
    cases - accepted as referred,
    fallbacks,
    accepted / nullif(cases, 0) as coverage,
    100 * referred / nullif(cases, 0) as reviews_per_100
from totals
