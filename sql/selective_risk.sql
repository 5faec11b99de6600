-- One row per local day, device and predicted class. Fallbacks have no class, and are in a row where it is NULL.
-- A row with an open dispute depends on the desk's latest rates, so every run builds it again.
with estimates as (
    select risk_days.*, risk_of(risk_days, desk) as estimate
    from risk_days cross join review_reliability as desk
    where day in (from touched_day) or disputed + unadjudicated + cannot_judge > 0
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
    sums.* exclude (sampled),
    unadjudicated,
    cannot_judge,
    certain_errors
from estimates
