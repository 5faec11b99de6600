-- The reviews of a file, with a time for those that have none. One that repeats its reviewer's last answer, or takes
-- its place in a sheet that is saved again, gets that answer's times, and so is a duplicate or a correction. Any other
-- gets the file's time, and no start, since it was not timed. `versions` are the earlier batches of this file.
with last_answers as (
    select
        case_id,
        reviewer,
        arg_max(struct_pack(label, started_at, finished_at, sequence), (finished_at, sequence)) as last_answer
    from {earlier}
    group by case_id, reviewer
),

compared as (
    select
        *,
        last_answer is not null and (
            label is not distinct from last_answer.label
            or list_contains({versions}::int[], last_answer.sequence) and count(finished_at) over same_reviewer = 0
        ) as is_repeat
    from {rows}
    left join last_answers using (case_id, reviewer)
    window same_reviewer as (partition by case_id, reviewer)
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
