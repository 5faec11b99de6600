-- One row per case that needs a review, for sheets and the review page alike: urgent cases first, then the oldest.
-- Audits and referrals are ordered alike. The prediction is only for the referrals drawn for the anchoring experiment.
select
    case_id,
    urgent,
    reviewers,
    image,
    case when getvariable('anchoring') and show_prediction and reviewers = 0 then predicted_class end as prediction,
    coalesce([review.reviewer for review in reviews], []) as answered_by,
    epoch(received_at) as received_at,
    -- A run outside the schedule brings a case to the desk before its planned arrival.
    epoch(coalesce(reviews[-1].finished_at, least(arrived_at, decided_at))) as waiting_since
from resolved
where arrived_at is not null and not expired and needs_review(resolved)
order by urgent desc, received_at, case_id
