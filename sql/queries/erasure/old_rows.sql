-- One row per case that is not erased and has a row from before the cutoff. A labelled case has no time of its own, so it
-- takes that of its receipt's first split, and a receipt's captures expire together.
with labelled as (
    select case_id, min(split_at) over (partition by {pseudonym}) as time
    from {labelled}
    join splits using (name)
)

select distinct case_id
from (select case_id, time from {dated} union all from labelled)
where time < {before} and not is_erased(case_id)
