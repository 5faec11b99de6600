-- One row per case that needs a review, for sheets and the review page alike: urgent cases first, then the oldest.
-- Audits and referrals are ordered alike. The prediction is only for the referrals drawn for the anchoring experiment.
-- Recalled cases come last, since they have their decisions and nobody is waiting for them.
select
    case_id,
    urgent and not recalled as urgent,
    reviewers,
    image,
    case when getvariable('anchoring') and show_prediction and reviewers = 0 then predicted_class end as prediction,
    coalesce([review.reviewer for review in reviews], []) as answered_by,
    epoch(if(recalled, received_at + interval 1000 years, received_at)) as received_at,  -- only for the order
    -- A run outside the schedule brings a case to the desk before its planned arrival.
    epoch(if(recalled, null, coalesce(reviews[-1].finished_at, least(arrived_at, decided_at)))) as waiting_since
from resolved
where (arrived_at is not null or recalled) and not expired and needs_review(resolved)
order by resolved.urgent and not recalled desc, recalled, resolved.received_at, case_id
