-- One row per case that this run touches. The decision is as stored; the day, the arrival and the labels are derived.
with added_labels as (
    select case_id, min(label) as label
    from repeats
    where label is not null and not conflicts
    group by case_id
),

standing as (
    select
        lake_decisions.* replace (coalesce(lake_decisions.label, added_labels.label) as label),
        received_at::date as day,
        if(getvariable('arrival') = 'auto', from_image, getvariable('arrival') = 'scheduled') as waits_for_run
    from lake_decisions
    anti join repeats using (sequence, line)
    left join added_labels using (case_id)
)

select
    case_id,
    receipt_id,
    received_at,
    day,
    device,
    urgent,
    batch,
    release,
    decided_at,
    case
        when decision = 'accept' and not audited then null
        when waits_for_run then list_min([run_at for run_at in scheduled_runs.times if run_at >= received_at])
        else received_at
    end as arrived_at,
    logits,
    predicted_class,
    confidence,
    decision,
    reason,
    audited,
    audit_probability,
    coalesce(verdict.label, label, review_class) as true_class,
    case
        when verdict is not null then verdict.source
        when label is not null then 'label'
        when review_class is not null then 'review'
    end as label_source,
    predicted_class != true_class as is_error,
    image,
    selection_score,
    coalesce(reviewers, 0) as reviewers,
    review_class,
    first_reviewed_at,
    reviews[-1].finished_at as last_reviewed_at,
    reviews,
    coalesce(tied, false) as tied,
    second_review,
    show_prediction,
    label is not null or case_outcomes.case_id is not null as has_outcome,
    coalesce(verdict.label, label) as outcome_class,
    label is not null or review_class is not null or coalesce(beyond_complaints, false) as labelled_unprompted,
    label as logged_label,
    outcome_labels,
    result,
    audit_outcome_at,
    own_audit_probability,
    coalesce(
        audited and outcome_class is null and (tied or reviewers = 1 and is_error and getvariable('confirm')), false
    ) as disputed,
    slices
from standing
left join case_reviews using (case_id)
left join case_outcomes using (case_id)
left join scheduled_runs using (day)
