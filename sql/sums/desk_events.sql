-- One row per day of receipt and quarter of an hour: the arrivals, reviews and closures of that day's cases.
-- Grouping by the case's day lets a run update the queue without reading the cases of other days.
-- A case closes no earlier than it arrives. An audit also closes when an outcome makes its review unnecessary.
with moments as (
    select
        day,
        decision,
        urgent,
        arrived_at as arrived,
        if(arrived_at is not null and reviewers > 0, greatest(first_reviewed_at, received_at), null) as completed,
        case
            when audited and not audit_open then greatest(least(first_reviewed_at, audit_outcome_at), arrived_at)
            when decision = 'review' and reviewers > 0 then greatest(first_reviewed_at, arrived_at)
        end as closed,
        if(reviewers > 0, greatest(last_reviewed_at, received_at), null) as last_review
    from weighted_cases
    where arrived_at is not null or reviewers > 0
)

select
    day,
    to_timestamp(epoch_us(event_at) // 900000000 * 900) as quarter_hour,
    count(*) filter (event = 'arrived' and decision = 'review') as referred,
    count(*) filter (event = 'arrived' and decision = 'review' and urgent) as urgent,
    count(*) filter (event = 'arrived' and decision = 'accept') as audits,
    count(*) filter (event = 'completed') as completed,
    count(*) filter (event = 'closed') as closed,
    count(*) filter (event != 'closed') as activity
from moments unpivot (event_at for event in (arrived, completed, closed, last_review))
group by day, quarter_hour
