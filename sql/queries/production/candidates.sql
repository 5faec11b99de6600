-- The cases that may be in the sample, so that most accepted ones are read no further. With no audit at all, it is all.
select
    case_id, receipt_id, day, device, batch, release, decided_at, image, logits, predicted_class, confidence,
    selection_score, reason, audit_probability, own_audit_probability, true_class, outcome_class, is_error, disputed,
    cannot_judge, reviewers, tied, second_review, labelled_unprompted,
    decision = 'accept' as is_accepted,
    is_reviewed_audit(audited, reviewers, holds) or audit_outcome_at is not null as is_audit_answered
from rebuilt_cases
where not is_accepted or is_audit_answered or predicted_class is null
    or list_contains(getvariable('whole_days'), day) or getvariable('without_audits')
