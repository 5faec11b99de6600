-- One row per day of receipt, device and state of its sample: the `evidence` sums as they were known from `known_on`
-- until the day before `known_until`. The last state is that of `selective_risk`.
with states as (
    select
        day,
        device,
        known_on,
        evidence(weight, is_error, status, receipt, cases := cases) as sums,
        sum(if(is_error and status = 'certain' and not whole, cases, 0))::bigint as certain_errors
    from weighted_labels
    left join receipt_weights using (day, known_on, receipt_id)
    group by day, device, known_on
    qualify (sums, certain_errors) is distinct from lag((sums, certain_errors)) over (partition by day, device order by known_on)
)

select
    day,
    device,
    known_on,
    lead(known_on, 1, date 'infinity') over (partition by day, device order by known_on) as known_until,
    certain_errors,
    unnest(sums)
from states
