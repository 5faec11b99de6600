-- One row per local hour. The planned columns say what the roster could do; the observed ones, what reviewers did.
-- Each planned hour depends on the one before, so the recursion is in Python: plan_queue (reviewdesk.stats.queue).
-- A stray case is planned for, and open, only on stray days: see `desk_days`.
with events as (
    select *, day in (select day from stray_days) as is_stray
    from desk_events
),

flows as (
    select hour, sum(columns('^(referred|urgent|audits|second_reviews|completed|answered_in_time|withdrawn)$'))
    from events
    group by hour
),

-- The state at the end of each hour with an event. The oldest open request is the oldest of those that close later.
standing as (
    select
        is_stray,
        hour,
        sum(sum(referred + audits + second_reviews - closed)) over so_far as open_cases,
        sum(sum(fell_overdue - closed_overdue)) over so_far as overdue,
        min(min(closed_since)) over later as open_since
    from events
    group by is_stray, hour
    window
        so_far as (partition by is_stray order by hour),
        later as (partition by is_stray order by hour desc rows between unbounded preceding and 1 preceding)
),

demand as (
    select
        hour,
        day,
        queue,
        capacity,
        coalesce(
            columns('^(referred|urgent|audits|second_reviews|completed|answered_in_time|withdrawn|open_cases|overdue)$'), 0
        )::bigint,
        coalesce(referred + audits + second_reviews, 0)::bigint as arrivals,
        if(open_cases > 0, (epoch(ends_at) - epoch(open_since)) / 3600, null) as longest_wait_hours
    from capacity
    join desk_days using (day)
    left join flows using (hour)
    asof left join standing using (is_stray, hour)
),

plan as (
    select
        unnest(list(hour order by hour)) as hour,
        unnest(
            plan_queue(list(arrivals order by hour), list(urgent order by hour), list(capacity order by hour)),
            recursive := true
        )
    from demand
    group by queue
),

-- In a FIFO queue, some case waits too long if the backlog exceeds the arrivals of the last `max_wait_hours`, or the
-- most that the desk could serve in such a time during the last week (168 hours).
recent as (
    select *, sum(arrivals) over wait as recent_arrivals, sum(capacity) over wait as recent_capacity
    from demand
    window wait as (partition by queue order by hour rows ceil(getvariable('max_wait_hours'))::int - 1 preceding)
)

select
    hour,
    day,
    referred,
    audits,
    arrivals,
    capacity,
    served,
    backlog,
    urgent_backlog,
    overflow,
    completed,
    open_cases,
    second_reviews,
    urgent,
    overdue,
    longest_wait_hours,
    answered_in_time,
    withdrawn,
    round(least(
        recent_arrivals, if(count(capacity) over week = 168, max(recent_capacity) over week, null), getvariable('max_backlog')
    ), 6) as backlog_limit
from recent
join plan using (hour)
window week as (partition by queue order by hour rows 167 preceding)
