-- One row per local day with cases. The service's answer is the model's if accepted, and the reviewers' if referred.
-- A review counts as right unless an outcome contradicts it; `unchecked` is the share that no outcome has checked.
with counts as (
    select
        day,
        sum(columns(['accepted', 'labelled', 'errors', 'certain_errors', 'on_whole_days'])),
        round(coalesce(sum(represented * accepted), 0)) as represented,
        merged(selective_risk) as sums
    from selective_risk
    group by day
),

accepted as (
    select day, accepted, represented, risk_of(counts, desk) as estimate
    from counts cross join review_reliability as desk
),

referred as (
    select day, sum(columns(['referred', 'reviewer_checked', 'reviewer_wrong'])), sum(reviewed - cannot_judge) as reviewed
    from rejected_outcomes
    group by day
),

days as (
    select
        *,
        (accepted + referred)::bigint as cases,
        if(estimate.risk is null, 0, represented) as judged_accepted,
        (judged_accepted + reviewed)::bigint as judged,
        estimate.risk is not null or accepted = 0 as has_basis
    from accepted
    join referred using (day)
)

select
    day,
    cases,
    accepted / cases as coverage,
    unnest(estimate),
    judged,
    coalesce(estimate.risk, 0) * judged_accepted + reviewer_wrong as errors,
    if(has_basis, errors / nullif(judged, 0), null) as service_error,
    if(has_basis, (coalesce(estimate.risk_low, 0) * judged_accepted + reviewer_wrong) / nullif(judged, 0), null)
        as service_error_low,
    if(has_basis, (coalesce(estimate.risk_high, 0) * judged_accepted + reviewer_wrong) / nullif(judged, 0), null)
        as service_error_high,
    1 - judged / cases as unknown,
    (reviewed - reviewer_checked) / cases as unchecked
from days
