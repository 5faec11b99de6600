-- One row per day of receipt and quarter of an hour: what happened at the desk, then, to that day's cases.
-- Keeping it by the case's day is what lets a night restate the queue without reading the cases of other days.
with events as (
    select day, arrived_at as event_at, if(decision = 'review', 'referred', 'audit') as event, urgent
    from cases
    where arrived_at is not null
    union all by name
    select day, greatest(first_reviewed_at, received_at) as event_at, 'completed' as event
    from cases
    where arrived_at is not null and reviewers > 0
    union all by name
    select day, greatest(first_reviewed_at, arrived_at) as event_at, 'closed' as event
    from cases
    where arrived_at is not null and reviewers > 0
    union all by name
    select day, greatest(last_reviewed_at, received_at) as event_at, 'last_review' as event
    from cases
    where reviewers > 0
)

select
    day,
    to_timestamp(epoch_us(event_at) // 900000000 * 900) as quarter_hour,
    count(*) filter (event = 'referred') as referred,
    count(*) filter (event = 'referred' and urgent) as urgent,
    count(*) filter (event = 'audit') as audits,
    count(*) filter (event = 'completed') as completed,
    count(*) filter (event = 'closed') as closed
from events
group by day, quarter_hour
