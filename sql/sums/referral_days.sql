-- One row per day and device with referrals. In `turnaround`, pending ones count at their age when the row was built.
select
    day,
    device,
    count(*) as referred,
    count(first_reviewed_at) as reviewed,
    count(*) filter (not is_error) as model_right,
    count(*) filter (is_error) as model_wrong,
    count(*) filter (has_outcome) as with_outcome,
    count(*) filter (review_class != outcome_class) as reviewer_wrong,
    count(review_class = outcome_class) as reviewer_checked,
    count(*) filter (cannot_judge) as cannot_judge,
    quantile_cont(coalesce(wait_minutes, greatest(waited_until(day) - pending_since, 0)), [0.5, 0.9]) as turnaround
from weighted_cases
where decision = 'review'
group by day, device
