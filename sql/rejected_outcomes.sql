-- One row per local day and device: what became of its referred cases. Every count is of referred cases only.
with referrals as (
    from weighted_cases
    where decision = 'review'
)

select
    day,
    device,
    count(decision) as referred,
    count(first_reviewed_at) as reviewed,
    referred - reviewed as pending,
    count(*) filter (not is_error) as model_right,
    count(*) filter (is_error) as model_wrong,
    count(*) filter (has_outcome) as with_outcome,
    count(*) filter (review_class != outcome_class) as reviewer_wrong,
    quantile_cont(wait_minutes, 0.5) as median_turnaround_minutes,
    quantile_cont(wait_minutes, 0.9) as p90_turnaround_minutes,
    count(review_class = outcome_class) as reviewer_checked
from daily_devices
semi join touched_day using (day)
left join referrals using (day, device)
group by day, device
