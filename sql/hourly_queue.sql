-- One row per local hour, built for the `replanned_days`. The planned columns say what the roster could do; the observed
-- ones, what reviewers did.
-- Each planned hour depends on the one before, so the recursion is in Python: plan_queue (reviewdesk.stats.queue).
-- A stray case is planned for, and open, only on stray days: see `desk_days`.
with events as (
    select *, day in (select day from stray_days) as is_stray
    from desk_events
    where desk_day >= (select min(day) from replanned_days)
),

flows as (
    select hour, sum(columns('^(referred|urgent|audits|second_reviews|completed|answered_in_time|withdrawn)$'))
    from events
    group by hour
),

-- The state just before each hour with an event. Every request closes in the end, so later events alone give it.
standing as (
    select
        is_stray,
        hour as next_hour,
        sum(sum(closed - referred - audits - second_reviews)) over onwards as open_cases,
        sum(sum(closed_overdue - fell_overdue)) over onwards as overdue,
        min(min(closed_since)) over onwards as open_since
    from events
    group by is_stray, hour
    window onwards as (partition by is_stray order by hour desc)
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
    asof left join standing on desk_days.is_stray = standing.is_stray and hour < next_hour
),

-- The last kept hours of each queue, as far back as `backlog_limit` looks.
kept as (
    select queue, hour, arrivals, capacity, backlog, urgent_backlog
    from previous_hourly_queue
    join (
        from desk_days anti join replanned_days using (day)
        qualify row_number() over (partition by queue order by day desc) <= 9 + getvariable('max_wait_hours') / 23
    ) using (day)
),

plan as (
    select
        unnest(list(hour order by hour)) as hour,
        unnest(
            plan_queue(list(arrivals order by hour), list(urgent order by hour), list(capacity order by hour)),
            recursive := true
        )
    from (
        select queue, hour, arrivals, urgent, capacity from demand
        union all
        -- The kept backlog enters the plan as the arrivals of an hour with no capacity.
        select queue, hour, coalesce(backlog, 0), coalesce(urgent_backlog, 0), 0 from kept
        qualify hour = max(hour) over (partition by queue)
    )
    group by queue
),

-- In a FIFO queue, some case waits too long if the backlog exceeds the arrivals of the last `max_wait_hours`, or the
-- most that the desk could serve in such a time during the last week (168 hours).
recent as (
    select queue, hour, capacity, sum(arrivals) over wait as recent_arrivals, sum(capacity) over wait as recent_capacity
    from (from demand union all by name from kept)
    window wait as (partition by queue order by hour rows ceil(getvariable('max_wait_hours'))::int - 1 preceding)
),

limits as (
    select
        hour,
        if(count(capacity) over week = 168, max(recent_capacity) over week, null) as best_capacity,
        round(least(recent_arrivals, best_capacity, getvariable('max_backlog')), 6) as backlog_limit
    from recent
    window week as (partition by queue order by hour rows 167 preceding)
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
    backlog_limit
from demand
join plan using (hour)
join limits using (hour)
