-- `label_snapshots`, with each case's sampling weight as it then stood.
select
    label_snapshots.*,
    sample.whole,
    has_prediction::int * sampling_weight(
        is_audit_reviewed or has_audit_outcome,
        inclusion_probability(audit_probability, coalesce(own_audit_probability, own_rate), sample),
        sample
    ) as weight
from label_snapshots
join day_samples as sample using (day, known_on)
left join own_audits using (day, known_on, device)
