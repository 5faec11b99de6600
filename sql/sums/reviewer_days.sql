-- One row per day of receipt, day of the answer and reviewer. An answer is no earlier than its case's receipt.
select
    day,
    greatest(finished_at, received_at)::date as answered_on,
    reviewer,
    count(*) as reviews,
    count(*) filter (finished_at < coalesce(arrived_at, received_at)) as before_arrival,
    count(reviews.seconds) as timed,
    round(sum(reviews.seconds), 6) as seconds,
    round(sum(reviews.seconds ^ 2), 3) as seconds_squared,
    count(*) filter (is_vote and label_source = 'adjudication') as adjudicated,
    count(*) filter (is_vote and label_source = 'adjudication' and label != outcome_class) as adjudicated_wrong,
    count(outcome_class) filter (is_vote and label_source != 'adjudication') as checked,
    count(*) filter (is_vote and label_source != 'adjudication' and label != outcome_class) as checked_wrong,
    count(*) filter (label is null) as cannot_judge
from reviews
group by day, answered_on, reviewer
