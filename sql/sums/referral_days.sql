-- One row per day and device with referrals. Pending ones age from night to night, so while there are any, the waits
-- and arrival times behind `turnaround` are kept too.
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
    quantile_cont(wait_minutes, [0.5, 0.9]) as turnaround,
    if(reviewed < referred, list(wait_minutes) filter (wait_minutes is not null), null) as waits,
    list(pending_since) filter (pending_since is not null) as pending_arrivals
from weighted_cases
where decision = 'review'
group by day, device
