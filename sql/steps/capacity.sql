-- One row per local hour: the cases that the desk can serve in it.
-- With no weekly shifts, that is known only from the first day of the roster files to their last, and NULL outside.
with staffed as (
    select
        hour,
        sum(
            cases_per_hour
            * (epoch(least(hours.ends_at, staffing.ends_at)) - epoch(greatest(hour, staffing.starts_at)))
        ) / 3600 as capacity
    from hours
    join staffing on staffing.starts_at < hours.ends_at and staffing.ends_at > hour
    group by hour
),

roster_span as (
    select min(starts_at)::date as first_day, max(greatest(starts_at, ends_at - interval 1 microsecond))::date as last_day
    from lake_roster
)

select
    hour,
    day,
    case when exists (from shifts) or day between first_day and last_day then coalesce(capacity, 0) end as capacity
from hours
left join staffed using (hour)
cross join roster_span
