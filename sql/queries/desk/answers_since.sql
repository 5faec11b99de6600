-- One row per reviewer: their reviews finished since `$start`, whether published or still only on the review page.
with finished as (
    select review.reviewer, review.finished_at from (select unnest(reviews) as review from candidates)
    union all
    select reviewer, finished_at from unpublished_answers where task = 'review'
)

select reviewer, count(*) as answers
from finished
where finished_at >= $start
group by reviewer
