-- `steps/label_history` with one period a day: the accepted cases' labels as they stand now.
with labels as (
    select
        day,
        device,
        audited,
        audit_probability,
        is_reviewed_audit(audited, reviewers, holds) as is_audit_reviewed,
        audit_outcome_at is not null as has_audit_outcome,
        answered_own_probability(audit_outcome_at, own_audit_probability) as own_audit_probability,
        labelled_unprompted,
        count(*) as cases
    from rebuilt_cases
    where decision = 'accept' and (true_class is not null or cannot_judge)
    group by all
)

select
    labels.* replace (coalesce(listed.device, '(other)') as device),  -- the tables pool small devices
    day as known_on,
    date 'infinity' as known_until,
    null as is_first_label,
    null as review_verdict,
    null as is_checked
from labels
left join daily_devices as listed using (day, device)
