-- One row per answer of a reviewer. A build has it for the touched days only. It is published as a view of `cases`, so
-- it uses only SQL that DuckDB 1.1 knows. A review of over an hour was probably left open, and is not timed.
with answers as (
    select
        case_id, day, received_at, arrived_at, device, decision, audited, second_review, predicted_class, true_class,
        label_source, outcome_class,
        unnest(reviews, recursive := true),
        generate_subscripts(reviews, 1) as review_number,
        reviews as all_reviews
    from cases
    where reviewers > 0
)

select
    case_id,
    reviewer,
    finished_at,
    started_at,
    case when epoch(finished_at) - epoch(started_at) <= 3600 then epoch(finished_at) - epoch(started_at) end as seconds,
    label,
    prediction_shown,
    review_number,
    label is not null and not list_contains([later.reviewer for later in all_reviews[review_number + 1:]], reviewer) as is_vote,
    day,
    received_at,
    arrived_at,
    device,
    decision,
    audited,
    second_review,
    predicted_class,
    true_class,
    label_source,
    outcome_class
from answers
