-- The cases that the desk should review next. No column distinguishes an audit from a referral, or a second
-- review from a first; the prediction is there only for the referrals drawn for the anchoring experiment.
with whole_days as (
    select day
    from selective_risk
    where day >= $oldest::date
    group by day
    having sum(on_whole_days) = sum(accepted)
)

select
    case_id,
    strftime(received_at, '%Y-%m-%d %H:%M:%S') as received,
    image,
    case when show_prediction and reviewers = 0 then predicted_class end as prediction
from cases
where day >= $oldest::date and received_at >= $oldest
    and arrived_at is not null
    and case
        when reviewers > 0 then outcome_class is null and (disputed or tied or second_review and reviewers = 1)
        when audited then audit_outcome_at is null and day not in (from whole_days)
        else true
    end
    and not coalesce(list_contains([review.reviewer for review in reviews], nfc_normalize(lower($reviewer))), false)
order by urgent and decision = 'review' desc, received_at, case_id
limit $limit
