-- One row per conflicting line of the stored batches that this run touches, whether it was stored or referred to.
with lines as (
    select origin as sequence, origin_line as line, raw
    from conflicts
    union all
    select sequence, line + conflicts.origin_line - runs.origin_line, conflicts.raw
    from lake_references as runs
    join conflicts
        on conflicts.origin = runs.origin and conflicts.origin_line between runs.origin_line and runs.origin_line + rows - 1
)

select batch_id as batch, line, raw
from lines
join ledger_sequences using (sequence)
where not retracted and batch_id in (select batch from ledger_batches)
