-- One row per case that needs the lead's verdict, for sheets and the review page alike: urgent cases first, then the
-- oldest. No case expires from it. Any other source of cases to adjudicate is one more SELECT in `queued`.
with reviewed as (
    select
        *,
        case
            when audited and cannot_judge then 'cannot_judge'
            when disputed or tied then case
                -- Until one of these holds, another review may still settle it.
                when reviewers >= 3 or expired or arrived_at is null and holds is null
                    or reviews[-1].finished_at < getvariable('overdue_before')
                then if(tied, 'tied', 'disputed')
            end
            when decision = 'accept' and is_error and holds is null then 'error'
        end as reason
    from resolved
    where reviewers > 0 and outcome_class is null and result is distinct from 'cannot_judge'
),

queued as (
    select case_id, urgent, image, predicted_class, reviews, reason, received_at, reviews[-1].finished_at as since
    from reviewed
    where reason is not null
)

select
    case_id,
    urgent,
    image,
    predicted_class as prediction,
    coalesce([{'reviewer': review.reviewer, 'label': review.label} for review in reviews], []) as answers,
    reason,
    epoch(received_at) as received_at,
    epoch(since) as waiting_since
from queued
order by urgent desc, received_at, case_id
