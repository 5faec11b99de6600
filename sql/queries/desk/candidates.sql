-- One row per published case that could need a person: the desk's cases received since `$oldest`, and contested cases
-- of any age. `expired` marks the older ones. On a day whose accepted cases are all labelled, an audit needs no review.
-- With `$contested_only`, `cases` is not read.
-- An erased case has no photo to show.
with whole_days as (
    select day
    from selective_risk
    where day >= $oldest::date
    group by day
    having sum(on_whole_days) = sum(accepted)
)

select
    case_id,
    received_at,
    decided_at,
    arrived_at,
    urgent,
    decision,
    audited,
    predicted_class,
    image,
    reviews,
    second_review,
    show_prediction,
    result,
    logged_label,
    outcome_labels,
    day in (from whole_days) as on_whole_day,
    false as expired
from cases
where not $contested_only and day >= $oldest::date and received_at >= $oldest and (arrived_at is not null or reviewers > 0)
    and case_id not similar to 'erased-[0-9a-f]{32}'

union all by name

select * exclude (day), received_at < $oldest as expired
from contested_cases
where received_at < $oldest or $contested_only and case_id not similar to 'erased-[0-9a-f]{32}'
