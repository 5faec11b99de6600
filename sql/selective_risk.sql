-- One row per local day, device and predicted class. Fallbacks have no class, and stand in a row where it is NULL.
-- A day is whole only if all of its accepted cases are labelled: one complete small group is luck, not a census.
with counts as (
    select
        day,
        device,
        predicted_class,
        count(*) as cases,
        count(*) filter (decision = 'accept') as accepted,
        count(is_error) filter (decision = 'accept') as labelled,
        count(*) filter (decision = 'accept' and is_error) as errors,
        count(is_error) filter (decision = 'accept' and labelled_unprompted) as unprompted,
        case
            when bool_and(confidence is not null and not selection_score) filter (decision = 'accept')
            then favg(greatest(1 - confidence, 0)) filter (decision = 'accept')
        end as expected_risk
    from cases
    group by day, device, predicted_class
),

samples as (
    select *, if(bool_and(unprompted = accepted) over (partition by day), accepted, 0) as sampled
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
    sampled,
    0::bigint as disputed,
    0::bigint as audits_open,
    sampled / nullif(accepted, 0) as represented,
    unnest(risk_of(accepted, labelled, errors, sampled)),
    expected_risk
from samples
