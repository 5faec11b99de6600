-- One row per day of receipt, device and state of its sample: the `evidence` sums as they were known from `known_on`
-- until the day before `known_until`. The last state is that of `selective_risk`.
with weighted as (
    select
        label_snapshots.*,
        sampling_weight(
            is_audit_reviewed or has_audit_outcome,
            is_error,
            inclusion_probability(audit_probability, coalesce(own_audit_probability, own_rate), sample),
            sample
        ) as weight
    from label_snapshots
    join day_samples as sample using (day, known_on)
    left join own_audits using (day, known_on, device)
),

states as (
    select day, device, known_on, evidence(weight, is_error, disputed, cases := cases) as sums
    from weighted
    where weight > 0
    group by day, device, known_on
    qualify sums is distinct from lag(sums) over (partition by day, device order by known_on)
)

select
    day,
    device,
    known_on,
    lead(known_on, 1, date 'infinity') over (partition by day, device order by known_on) as known_until,
    unnest(sums)
from states
