-- The labels of the touched days' accepted cases, as they were known from `known_on` until the day before `known_until`.
-- Cases that are alike share a row. A label beside a case is known on the case's day, and none is known earlier.
with labelled as (
    select
        day, device, predicted_class, audited, audit_probability, own_audit_probability, logged_label, reviews,
        outcome_labels, count(*) as cases
    from rebuilt_cases
    where decision = 'accept' and true_class is not null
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
    from labelled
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
    known_on,
    known_until,
    known_on = changed_on[1] as is_first_label,
    audited,
    audit_probability,
    audited and reviewers > 0 as is_audit_reviewed,
    audit_outcome_at is not null as has_audit_outcome,
    if(has_audit_outcome, own_audit_probability, null) as own_audit_probability,
    labelled_unprompted,
    is_error,
    disputed,
    sum(cases)::bigint as cases
from resolve_labels(known_then, getvariable('confirm'))
group by all
