-- One row per case that this run rebuilds. The decision is as stored; the rest is derived.
-- The lake may hold stand-ins for an erased case's texts, which serve only to compare its rows.
with standing as (
    select
        * exclude (label) replace (coalesce(getvariable('device_names')[device], device) as device),
        label as logged_label,
        received_at::date as day
    from standing_cases
),

with_labels as (
    select
        *,
        case_outcomes.case_id is not null or logged_label is not null as has_outcome,
        case
            when len(getvariable('holds')) = 0 then null
            when reason = 'withheld' then [
                hold.hold_id for hold in getvariable('holds')
                if was_covered(hold, case_id, device, slices)
                    and origin between hold.placed_after + 1 and coalesce(hold.lifted_after, origin)
            ]
            when decision = 'accept' then nullif([
                hold.hold_id for hold in getvariable('holds')
                if was_covered(hold, case_id, device, slices) and is_recalled(
                    hold, origin, received_at, audited, first_review_sequence,
                    needs_no_review := outcome_labels is not null or logged_label is not null
                )
            ], [])
        end as holds
    from standing
    left join case_reviews using (case_id)
    left join case_outcomes using (case_id)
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
        else arrival_time(getvariable('arrival'), received_at, from_image, scheduled_runs.times)
    end as arrived_at,
    logits,
    predicted_class,
    confidence,
    decision,
    if(reason = 'withheld', 'hold', reason) as reason,
    holds,
    audited,
    audit_probability,
    true_class,
    label_source,
    is_error,
    if(is_erased(case_id), null, image) as image,
    selection_score,
    reviewers,
    review_class,
    reviews[1].finished_at as first_reviewed_at,
    reviews[-1].finished_at as last_reviewed_at,
    reviews,
    tied,
    second_review,
    show_prediction,
    has_outcome,
    outcome_class,
    labelled_unprompted,
    logged_label,
    outcome_labels,
    if(is_erased(case_id) and result != 'cannot_judge', '(erased)', result) as result,
    audit_outcome_at,
    own_audit_probability,
    disputed,
    cannot_judge,
    brightness,
    sharpness,
    megapixels,
    if(is_erased(case_id), null, slices) as slices
from resolve_labels(with_labels, getvariable('confirm'))
left join scheduled_runs using (day)
