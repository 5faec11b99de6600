-- The reviews of a file, with a time for those that have none. One that repeats its reviewer's last answer takes that
-- answer's times, and so is a duplicate. Any other gets the file's time, and no start, since it was not timed.
with last_answers as (
    select case_id, reviewer, arg_max(struct_pack(label, started_at, finished_at), finished_at) as last_answer
    from {earlier}
    group by case_id, reviewer
),

compared as (
    select *, last_answer is not null and label is not distinct from last_answer.label as is_repeat
    from {rows}
    left join last_answers using (case_id, reviewer)
)

select * exclude (last_answer, is_repeat) replace (
    case when finished_at is not null then started_at when is_repeat then last_answer.started_at end as started_at,
    case
        when finished_at is not null then finished_at
        when is_repeat then last_answer.finished_at
        else greatest({arrived}::timestamptz, started_at, last_answer.finished_at + interval 1 millisecond)
    end as finished_at
)
from compared
