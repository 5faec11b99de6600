-- One row per local day, device and predicted class. Fallbacks have no class, and are in a row where it is NULL.
with counts as (
    select
        day,
        device,
        predicted_class,
        count(*) as cases,
        count(*) filter (is_accepted) as accepted,
        count(is_error) filter (is_accepted) as labelled,
        count(*) filter (is_accepted and is_error) as errors,
        count(*) filter (disputed) as disputed,
        count(*) filter (audit_open) as audits_open,
        count(*) filter (on_sampled_day) as on_sampled_days,
        count(*) filter (on_whole_day) as on_whole_days,
        evidence(weight, is_error, weighted_cases.disputed) as sums,
        case
            when bool_and(confidence is not null and not selection_score) filter (is_accepted)
            then round(avg(greatest(1 - confidence, 0)) filter (is_accepted), 12)
        end as expected_risk
    from weighted_cases
    group by day, device, predicted_class
),

estimates as (
    select *, risk_of(accepted, labelled, errors, on_whole_days, sums) as estimate
    from counts
)

select
    day,
    device,
    predicted_class,
    cases,
    accepted,
    labelled,
    errors,
    sums.sampled,
    disputed,
    audits_open,
    on_sampled_days / nullif(accepted, 0) as represented,
    estimate.*,
    expected_risk,
    on_whole_days,
    sums.* exclude (sampled)
from estimates
