-- One row per bad row of the batches that this run touches, unless the batch is retracted.
-- Format version 1 stored each row's whole text, with columns that nobody asked for, so that text is withheld.
with bad_rows as (
    select batch, line, reason, raw, column_name
    from lake_quarantine
    union all by name
    select batch, line, 'conflicting_duplicate' as reason, raw
    from conflicting_rows
    union all by name
    select batch, line, reason, column_name
    from invalid_outcomes
)

select batch, file, line, reason, coalesce(if(format_version > 1, raw, null), '(not kept)') as raw, column_name
from bad_rows
join ledger_batches using (batch)
where status = 'stored'
