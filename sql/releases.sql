-- One row per build, adoption, promotion and rollback. Each ledger keeps its own order, even if the clock went back.
with events as (
    select
        * exclude ("at"),
        "at"::timestamptz as happened_at,
        action != 'build' as activates,
        max(happened_at) over (partition by activates order by sequence) as ordered_at
    from ledger_releases
)

select
    row_number() over (order by ordered_at, activates, sequence) as event,
    happened_at,
    action,
    release,
    activates and sequence = max(sequence) over (partition by activates) as active,
    case when activates then lag(release) over ledger end as replaced,
    case when activates then lead(happened_at) over ledger end as active_until,
    conflict,
    message,
    certified,
    threshold,
    device_thresholds,
    temperature,
    has_model,
    model_revision,
    always_review,
    max_risk,
    assurance,
    min_coverage,
    test_coverage,
    test_risk,
    test_risk_low,
    test_risk_high,
    test_looks
from events
window ledger as (partition by activates order by sequence)
