-- One row per local day and device: what became of its referred cases. A pending case counts at its age so far, so its
-- row is built again by every run, until one has found it expired: see `waited_until`.
with days as (
    select
        day,
        device,
        coalesce(columns('^(referred|reviewed|model_.*|with_outcome|reviewer_.*|cannot_judge)$'), 0),
        coalesce(
            list_aggregate(
                list_concat(waits, [greatest(waited_until(day) - arrival, 0) for arrival in pending_arrivals]),
                'quantile_cont',
                [0.5, 0.9]
            ),
            turnaround
        ) as turnaround
    from daily_devices
    left join referral_days using (day, device)
    left join ageing_referrals using (day, device)
    where day in (from touched_day) or pending_arrivals is not null
)

select
    day,
    device,
    referred,
    reviewed,
    referred - reviewed as pending,
    model_right,
    model_wrong,
    with_outcome,
    reviewer_wrong,
    turnaround[1] as median_turnaround_minutes,
    turnaround[2] as p90_turnaround_minutes,
    reviewer_checked,
    cannot_judge
from days
