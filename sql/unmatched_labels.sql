-- One row per review or outcome whose case is not in the lake. The row goes when the case arrives.
-- A verdict on a case of the labelled populations is in `rechecked_labels` instead.
with labels as (
    select batch, line, 'reviews' as kind, case_id, label, finished_at as given_at from standing_reviews
    union all
    select batch, line, 'outcomes' as kind, case_id, label, observed_at as given_at
    from outcomes anti join recheck_outcomes using (batch, line)
)

from labels anti join lake_decisions using (case_id)
