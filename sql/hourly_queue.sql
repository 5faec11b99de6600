-- One row per local hour. The planned columns say what the roster could do; the observed ones, what reviewers did.
-- Each planned hour depends on the one before, so the recursion is in Python: plan_queue (reviewdesk.stats.queue).
-- A stray case is planned for, and open, only in its own queue: see `desk_days`.
with events as (
    select
        hour,
        sum(columns(['referred', 'urgent', 'audits', 'completed'])),
        sum(referred + audits - closed) filter (not is_stray) as opened,
        sum(referred + audits - closed) filter (is_stray and stray_queue = queue) as strays_opened
    from (
        select desk_events.* exclude (day), first_day as stray_queue, first_day is not null as is_stray
        from desk_events
        left join stray_days using (day)
    )
    asof join hours on quarter_hour < ends_at
    join desk_days using (day)
    group by hour
),

demand as (
    select
        hour,
        day,
        queue,
        capacity,
        coalesce(columns(['referred', 'urgent', 'audits', 'completed', 'opened', 'strays_opened']), 0)::bigint
    from capacity
    join desk_days using (day)
    left join events using (hour)
),

plan as (
    select
        unnest(list(hour order by hour)) as hour,
        unnest(
            plan_queue(
                list(referred + audits order by hour), list(urgent order by hour), list(capacity order by hour)
            ),
            recursive := true
        )
    from demand
    group by queue
)

select
    hour,
    day,
    referred,
    audits,
    referred + audits as arrivals,
    capacity,
    served,
    backlog,
    urgent_backlog,
    overflow,
    completed,
    (sum(opened) over (order by hour) + sum(strays_opened) over (partition by queue order by hour))::bigint as open_cases
from demand
join plan using (hour)
