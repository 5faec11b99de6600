-- One row per ended day of the queue: its planned backlog at the worst hour, and the cases that are in fact overdue.
-- In a FIFO queue, some case waits too long if the backlog exceeds the arrivals of the last `max_wait_hours`, or the
-- most that the desk could serve in such a time during the last week (168 hours). The least of those and `max_backlog`
-- is `backlog_limit`. Expired cases are not overdue.
with days as (
    select day from desk_days where is_judged and day <= getvariable('last_ended')
),

events as (
    from desk_events anti join stray_days using (day)
),

spans as (
    select hour, day, arrivals, capacity, backlog, overflow,
        sum(arrivals) over wait as recent_arrivals, sum(capacity) over wait as recent_capacity
    from hourly_queue
    semi join days using (day)
    window wait as (order by hour rows ceil(getvariable('max_wait_hours'))::int - 1 preceding)
),

limits as (
    select
        *,
        if(count(capacity) over week = 168, max(recent_capacity) over week, null) as best_capacity,
        least(recent_arrivals, best_capacity, getvariable('max_backlog')) as backlog_limit
    from spans
    window week as (order by hour rows 167 preceding)
),

planned as (
    select
        day,
        sum(arrivals)::bigint as arrivals,
        sum(capacity) as capacity,
        sum(overflow) as overflow,
        arg_max(backlog, (backlog - backlog_limit, hour)) filter (backlog is not null) as backlog,
        arg_max(backlog_limit, (backlog - backlog_limit, hour)) filter (backlog is not null) as backlog_limit,
        day >= (select min(quarter_hour)::date from events where completed > 0) as has_reviews,
        avg(sum(arrivals)) over (order by day rows 6 preceding) as usual_arrivals
    from limits
    group by day
),

changes as (
    select
        day,
        (quarter_hour + to_seconds(getvariable('max_wait_hours') * 3600))::date as known_on,
        sum(referred + audits) as due
    from events
    where referred + audits > 0
    group by all
    union all
    select day, quarter_hour::date, -sum(closed)
    from events
    where closed > 0
    group by all
),

waiting as (
    select judged.day, greatest(sum(due), 0) as overdue
    from days as judged
    join changes on changes.day > judged.day - getvariable('expire_days')::int and known_on <= judged.day
    group by judged.day, changes.day
)

select planned.* exclude (has_reviews), if(has_reviews, coalesce(overdue, 0)::bigint, null) as overdue
from planned
left join (select day, sum(overdue) as overdue from waiting group by day) using (day)
