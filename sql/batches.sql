-- One row per batch that this run touches. A retraction can turn another batch's duplicates into stored rows.
with repeated as (
    select batch, count(*) as repeats, count(*) filter (conflicts) as conflicts
    from (select batch, conflicts from repeats union all select batch, true from invalid_outcomes)
    group by batch
)

select
    batch,
    kind,
    file,
    status,
    rows + bad_rows as rows_read,
    rows - if(status = 'stored', coalesce(repeated.repeats, 0), ledger.repeats) as stored,
    if(status = 'stored', coalesce(repeated.repeats - conflicts, 0), ledger.repeats) as duplicates,
    bad_rows + coalesce(conflicts, 0) as quarantined,
    message,
    unanswered,
    stored_at::timestamptz as stored_at,
    coalesce(
        run,
        -- Format version 1 did not record the run.
        (select max(run) from ledger_runs where started_at::timestamptz <= ledger.stored_at::timestamptz)
    ) as run
from ledger_batches as ledger
left join repeated using (batch)
