-- One row per day of receipt and local hour: what happened in that hour to the reviews that the day's cases needed.
-- Grouping by the case's day lets a run update the queue without reading the cases of other days.
with desk_cases as (
    select
        *,
        -- A case leaves the worklist at the first full hour at which it is too old.
        received_at + to_hours(24 * getvariable('expire_days') + 1) as expires_at,
        decision = 'accept' and holds is not null as is_recalled,
        not is_erased(case_id) as is_shown
    from weighted_cases
    where arrived_at is not null or is_recalled
),

-- Each case as it stood after each of its reviews, if it can have needed a further one.
after_review as (
    select
        day, received_at, arrived_at, expires_at, is_shown, is_recalled,
        predicted_class, audited, holds, second_review, on_whole_day, logged_label,
        reviews[:answers] as reviews,
        outcome_labels[:0] as outcome_labels,
        desk_cases.reviews[answers + 1].finished_at as answered_at,
        list_min([outcome.observed_at for outcome in desk_cases.outcome_labels]) as labelled_at
    from (
        select *, generate_subscripts(reviews, 1) as answers
        from desk_cases
        where len(reviews) > 1 or len(outcome_labels) > 0 or needs_review(desk_cases)
    ) as desk_cases
),

-- One row per review that the worklist has asked for. A label from elsewhere can withdraw the request.
requests as (
    select
        day, received_at, arrived_at, expires_at, is_shown, is_recalled,
        case when decision = 'accept' then 'audit' when urgent then 'urgent' else 'referral' end as kind,
        arrived_at as asked_at,
        first_reviewed_at as answered_at,
        if(audited, coalesce(audit_outcome_at, if(on_whole_day and reviewers = 0, arrived_at, null)), null) as labelled_at
    from desk_cases
    union all
    select day, received_at, arrived_at, expires_at, is_shown, is_recalled, 'further', reviews[-1].finished_at, answered_at, labelled_at
    from resolve_labels(after_review, getvariable('confirm')) as resolved
    where needs_review(resolved) and (labelled_at <= reviews[-1].finished_at) is not true
),

-- A request closes when it is answered, withdrawn or expires, and no earlier than it opens.
moments as (
    select
        day,
        kind,
        greatest(asked_at, arrived_at) as since,
        since + to_seconds(3600 * getvariable('max_wait_hours')) as deadline,
        if(labelled_at < coalesce(answered_at, 'infinity'), labelled_at, null) as withdrawn_at,
        since as opened,
        greatest(least(answered_at, withdrawn_at, expires_at), since) as closed,
        if(answered_at is not null, greatest(answered_at, received_at), null) as completed,
        if(answered_at <= deadline and withdrawn_at is null, since, null) as answered_in_time,
        if(withdrawn_at is not null, since, null) as withdrawn,
        if(closed > deadline, deadline, null) as fell_overdue,
        if(closed > deadline, closed, null) as closed_overdue,
        if(answered_at is null and withdrawn_at is null and is_shown and not is_recalled, expires_at, null) as expiring
    from requests
    where arrived_at is not null
),

events as (
    select day, kind, since, event, event_at
    from moments unpivot (
        event_at for event in (opened, closed, completed, answered_in_time, withdrawn, fell_overdue, closed_overdue, expiring)
    )
    union all
    select day, null, null, 'reviewed', greatest(finished_at, received_at) from reviews
    union all
    -- A recalled case is on the worklist, but it has no arrival and no deadline.
    select day, null, null, 'recalled', expires_at from desk_cases where is_recalled and needs_review(desk_cases) and is_shown
),

-- Every zone's hours start on a quarter of an hour. Grouping by those first saves converting each event's time.
quarters as (
    select day, kind, event, to_timestamp(epoch_us(event_at) // 900000000 * 900) as quarter, count(*) as events, min(since) as since
    from events
    group by all
)

select
    day,
    quarter::date as desk_day,
    quarter - to_seconds((epoch(quarter) - epoch(quarter::date::timestamptz)) % 3600) as hour,
    sum(if(event = 'opened' and kind in ('referral', 'urgent'), events, 0))::bigint as referred,
    sum(if(event = 'opened' and kind = 'urgent', events, 0))::bigint as urgent,
    sum(if(event = 'opened' and kind = 'audit', events, 0))::bigint as audits,
    sum(if(event = 'opened' and kind = 'further', events, 0))::bigint as second_reviews,
    sum(if(event = 'completed', events, 0))::bigint as completed,
    sum(if(event = 'answered_in_time', events, 0))::bigint as answered_in_time,
    sum(if(event = 'withdrawn', events, 0))::bigint as withdrawn,
    sum(if(event = 'closed', events, 0))::bigint as closed,
    min(since) filter (event = 'closed') as closed_since,
    sum(if(event = 'fell_overdue', events, 0))::bigint as fell_overdue,
    sum(if(event = 'closed_overdue', events, 0))::bigint as closed_overdue,
    sum(if(event = 'expiring', events, 0))::bigint as expiring,
    min(since) filter (event = 'expiring') as expiring_since,
    sum(if(event = 'recalled', events, 0))::bigint as recalled,
    bool_or(event in ('opened', 'completed', 'reviewed')) as is_active
from quarters
group by all
