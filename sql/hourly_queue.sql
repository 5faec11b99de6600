-- One row per local hour. The planned columns say what the roster could do; the observed ones, what reviewers did.
-- Each planned hour rests on the one before, so plan_queue (reviewdesk.stats.queue) walks through them in order.
with events as (
    select hour, sum(referred) as referred, sum(urgent) as urgent, sum(audits) as audits,
        sum(completed) as completed, sum(closed) as closed
    from desk_events
    asof join hours on quarter_hour >= hour
    where quarter_hour < ends_at
    group by hour
),

demand as (
    select
        hour,
        day,
        capacity,
        coalesce(columns(['referred', 'urgent', 'audits', 'completed', 'closed']), 0)::bigint
    from capacity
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
    sum(referred + audits - closed) over (order by hour)::bigint as open_cases
from demand
join plan using (hour)
