-- One row per batch that this run touches. A retraction can turn another batch's duplicates into stored rows.
with repeated as (
    select batch, count(*) as repeats, count(*) filter (conflicts) as conflicts
    from repeats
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
    stored_at::timestamptz as stored_at
from ledger_batches as ledger
left join repeated using (batch)
