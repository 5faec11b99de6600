-- One row per day, device and predicted class: the counts and sums behind `selective_risk`.
select
    day,
    device,
    predicted_class,
    sum(columns(risk_counts()))::bigint,
    sum(if(disputed and not is_held, cases, 0))::bigint as disputed,
    sum(if(status = 'unadjudicated' and not is_held, cases, 0))::bigint as unadjudicated,
    sum(if(weight > 0 and true_class is null, cases, 0))::bigint as cannot_judge,
    sum(if(audit_open, cases, 0))::bigint as audits_open,
    sum(if(on_sampled_day, cases, 0))::bigint as on_sampled_days,
    evidence(weight, is_error, status, receipt, cases := cases) as sums,
    case
        when bool_and(scored = cases and not selection_score) filter (is_accepted)
        then round(sum(expected_errors) filter (is_accepted) / sum(accepted), 12)
    end as expected_risk
from case_groups
group by day, device, predicted_class
