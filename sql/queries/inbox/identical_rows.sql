-- One row per line of the file that a stored row can stand for, with that row's place. Both sides have a `digest` of
-- their values. A retraction can turn a repeat into a conflict, so where a key has several rows, the stored one must
-- have its text. For a review it must be the latest, since an older value that comes back is a correction.
with repeats as (
    from {stored} where is_repeat
),

candidates as (
    from {stored} anti join repeats using ({key})
    union all
    from repeats
    qualify row_number() over (partition by {key}, if({latest_only}, null, digest) order by sequence desc, line desc) = 1
)

select this.line, candidates.sequence as origin, candidates.line as origin_line, is_repeat, case_id
from {rows} as this
join candidates using (case_id, digest)
where is_reusable
