-- One row per case that reviewers have left in doubt and no outcome has labelled. The adjudication queue is drawn from
-- these rows, so it never has to read the cases of past days.
select
    day,
    case_id,
    received_at,
    decided_at,
    arrived_at,
    urgent,
    decision,
    audited,
    holds,
    predicted_class,
    image,
    reviews,
    second_review,
    show_prediction,
    result
from rebuilt_cases
where reviewers > 0 and outcome_class is null
    and (disputed or tied or audited and cannot_judge or decision = 'accept' and is_error and holds is null)
