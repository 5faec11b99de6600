-- `steps/label_history` with one period a day: the accepted cases' labels as they stand now.
select
    day,
    device,
    day as known_on,
    date 'infinity' as known_until,
    audited,
    audit_probability,
    audited and reviewers > 0 and holds is null as is_audit_reviewed,
    audit_outcome_at is not null as has_audit_outcome,
    if(has_audit_outcome, own_audit_probability, null) as own_audit_probability,
    labelled_unprompted,
    null as is_first_label,
    null as review_verdict,
    null as is_checked,
    count(*) as cases
from rebuilt_cases
where decision = 'accept' and (true_class is not null or cannot_judge)
group by all
