-- The labels of the touched days' accepted cases, as they were known from `known_on` until the day before `known_until`.
-- Cases that are alike share a row. A label in a case's own row is known on the case's day, and none is known earlier.
with labelled as (
    from rebuilt_cases where decision = 'accept' and (true_class is not null or cannot_judge)
),

repeated_receipts as (
    select day, receipt_id from labelled where receipt_id is not null group by all having count(*) > 1
),

grouped as (
    select
        labelled.day, device, repeated.receipt_id, predicted_class, audited, audit_probability, own_audit_probability,
        logged_label, reviews, outcome_labels, holds, count(*) as cases
    from labelled
    left join repeated_receipts as repeated using (day, receipt_id)
    group by all
),

dated as (
    select
        *,
        list_sort(list_distinct(list_concat(
            [greatest(day, review.finished_at::date) for review in reviews],
            [greatest(day, outcome.observed_at::date) for outcome in outcome_labels],
            [if(logged_label is null, null, day)]
        ))) as changed_on
    from grouped
),

periods as (
    select *, unnest(changed_on) as known_on, unnest(changed_on[2:] || [date 'infinity']) as known_until
    from dated
),

known_then as (
    select * replace (
        [review for review in reviews if review.finished_at::date <= known_on] as reviews,
        [outcome for outcome in outcome_labels if outcome.observed_at::date <= known_on] as outcome_labels
    )
    from periods
)

select
    day,
    device,
    receipt_id,
    known_on,
    known_until,
    -- A recall is no random sample, so its reviews count neither in the monitors nor in the desk's record.
    known_on = changed_on[1] and holds is null as is_first_label,
    audited,
    audit_probability,
    is_reviewed_audit(audited, reviewers, holds) as is_audit_reviewed,
    audit_outcome_at is not null as has_audit_outcome,
    answered_own_probability(audit_outcome_at, own_audit_probability) as own_audit_probability,
    labelled_unprompted,
    predicted_class is not null as has_prediction,
    is_error,
    label_status(labels) as status,
    case
        when review_class is null or holds is not null then null
        when review_class != predicted_class and not unconfirmed then 'error'
        when contradicted and len(votes) > 1 then 'split'
        when contradicted then 'contradicted'
        else 'right'
    end as review_verdict,
    coalesce(outcome_class is not null and label_source != 'complaint', false) as is_checked,
    sum(cases)::bigint as cases
from resolve_labels(known_then, getvariable('confirm')) as labels
group by all
