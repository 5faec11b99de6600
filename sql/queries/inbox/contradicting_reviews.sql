-- One row per review that contradicts one higher in its own file. Only a later file can correct a review.
select line, 'conflicting_duplicate' as reason, null::varchar as column_name
from {rows}
semi join (select case_id, reviewer from {rows} group by all having count(*) > 1) using (case_id, reviewer)
window same_review as (partition by case_id, reviewer, finished_at order by line)
qualify label is distinct from first(label) over same_review
    or started_at != first(started_at ignore nulls) over same_review
    or prediction_shown != first(prediction_shown ignore nulls) over same_review
