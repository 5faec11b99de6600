-- One row per day of receipt and reviewer. A review of over an hour is taken to have been left open, and is not timed.
with handled as (
    select *, if(epoch(finished_at) - epoch(started_at) <= 3600, epoch(finished_at) - epoch(started_at), null) as seconds
    from answers
)

select
    day,
    reviewer,
    count(*) as reviews,
    count(*) filter (finished_at < coalesce(arrived_at, received_at)) as before_arrival,
    count(handled.seconds) as timed,
    round(sum(handled.seconds), 6) as seconds,
    round(sum(handled.seconds ^ 2), 3) as seconds_squared,
    count(*) filter (counts and label_source = 'adjudication') as adjudicated,
    count(*) filter (counts and label_source = 'adjudication' and label != outcome_class) as adjudicated_wrong,
    count(outcome_class) filter (counts and label_source != 'adjudication') as checked,
    count(*) filter (counts and label_source != 'adjudication' and label != outcome_class) as checked_wrong,
    count(*) filter (label is null) as cannot_judge
from handled
group by day, reviewer
