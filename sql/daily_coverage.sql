-- One row per day of the project, and per stray day. Fallbacks count as referred: they are work for the desk.
with calendar as (
    select day from project_days
    union
    select day from stray_days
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
