-- One row per recent day and device with pending referrals: the waits and arrival times behind its turnaround, which
-- grows from night to night until they expire. It is replaced whole, so that expired days are dropped.
with days as (
    select
        day,
        device,
        list(wait_minutes) filter (wait_minutes is not null) as waits,
        list(pending_since) filter (pending_since is not null) as pending_arrivals
    from weighted_cases
    where decision = 'review' and day >= getvariable('ageing_since')
    group by day, device
    union all
    from previous_ageing_referrals anti join touched_day using (day)
)

from days
where pending_arrivals is not null and day >= getvariable('ageing_since')
