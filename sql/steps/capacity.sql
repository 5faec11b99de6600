-- One row per local hour of the `replanned_days`: the cases that the desk can serve in it.
-- With no weekly shifts, that is known only on the days of the roster files, and in gaps of up to 31 days between them.
with hours as (
    -- Counting on from each midnight gives 23 or 25 hours when the clocks change.
    select day, hour, least(hour + interval 1 hour, (day + 1)::timestamptz) as ends_at
    from replanned_days, unnest(range(day::timestamptz, (day + 1)::timestamptz, interval 1 hour)) as series (hour)
),

staffed as (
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

roster_spans as (
    select
        starts_at::date as first_day,
        max(greatest(starts_at, ends_at - interval 1 microsecond)::date) over by_start as last_day,
        lead(first_day) over by_start as next_day
    from lake_roster
    window by_start as (order by starts_at)
),

rostered_days as (
    select day
    from replanned_days
    semi join roster_spans on day between first_day and if(next_day - last_day between 1 and 32, next_day, last_day)
)

select
    hour,
    ends_at,
    day,
    case when exists (from shifts) or day in (from rostered_days) then coalesce(capacity, 0) end as capacity
from hours
left join staffed using (hour)
