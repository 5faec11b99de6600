-- One row per local day and reviewer who gave an answer on it. An answer that is not timed counts at the day's mean.
select
    answered_on as day,
    reviewer,
    sum(reviews)::bigint as answers,
    sum(reviewer_days.timed)::bigint as timed,
    round(sum(seconds) / sum(reviewer_days.timed) * answers / 3600, 9) as hours
from reviewer_days
where answered_on in (from replanned_days)
group by answered_on, reviewer
