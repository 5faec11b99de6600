-- One row per lake row of a review that may have several. The first stands, with the latest values given for it.
-- Format version 1 had no corrections: a row of its batches that differs from the first is a conflict.
with copies as (
    select *, reviewer as author, finished_at as given_at
    from lake_reviews
    where case_id in (select case_id from lake_reviews where raw is not null)
),

judged as (
    select
        *,
        row_number() over same_review as place,
        format_version = 1 and (label, started_at, prediction_shown)
            is distinct from first((label, started_at, prediction_shown)) over same_review as conflicts,
        -- Counted from the end, in case the row was read in another time zone than the first.
        started_at + to_microseconds(if(same_instant(finished_at, original_time), 0, epoch_us(original_time) - epoch_us(finished_at)))
            as start
    from copies
    join original_times('copies') using (case_id, author, given_at)
    join ledger_sequences using (sequence)
    window same_review as (partition by case_id, reviewer, original_time order by sequence, line)
)

select
    batch, sequence, line, origin, origin_line, raw, place, conflicts, case_id, reviewer, finished_at,
    arg_max_null(label, place) filter (not conflicts) over same_review as label,
    arg_max(start, place) filter (not conflicts and start <= original_time) over same_review as started_at,
    arg_max(prediction_shown, place) filter (not conflicts) over same_review as prediction_shown
from judged
window same_review as (partition by case_id, reviewer, original_time)
