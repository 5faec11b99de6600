-- One row per bad row of the batches that this run touches, unless the batch is retracted.
with bad_rows as (
    select batch, line, reason, raw, column_name
    from lake_quarantine
    union all by name
    select batch, line, 'conflicting_duplicate' as reason, raw
    from repeats
    where conflicts
)

select batch, file, line, reason, raw, column_name
from bad_rows
join ledger_batches using (batch)
where status = 'stored'
