-- One row per day, device and predicted class: the counts and sums behind `selective_risk`.
select
    day,
    device,
    predicted_class,
    count(*) as cases,
    count(*) filter (is_accepted) as accepted,
    count(is_error) filter (is_accepted) as labelled,
    count(*) filter (is_accepted and is_error) as errors,
    count(*) filter (is_certain_error) as certain_errors,
    count(*) filter (disputed) as disputed,
    count(*) filter (status = 'unadjudicated') as unadjudicated,
    count(*) filter (weight > 0 and true_class is null) as cannot_judge,
    count(*) filter (audit_open) as audits_open,
    count(*) filter (on_sampled_day) as on_sampled_days,
    count(*) filter (on_whole_day) as on_whole_days,
    evidence(weight, is_error, status, receipt) as sums,
    case
        when bool_and(confidence is not null and not selection_score) filter (is_accepted)
        then round(avg(greatest(1 - confidence, 0)) filter (is_accepted), 12)
    end as expected_risk
from weighted_cases
group by day, device, predicted_class
