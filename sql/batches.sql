-- One row per batch that this run touches. A retraction can turn another batch's duplicates into stored rows.
-- A row that waits in several batches is `waiting` in the first, and a duplicate in the others.
with adjustments as (
    select batch, 1 as stored, 0 as quarantined, 0 as waiting from inherited_lines
    union all
    select batch, -1, 0, 0 from repeats
    union all
    select batch, -1, 1, 0 from invalid_outcomes
    union all
    select batch, 0, 1, 0 from conflicting_rows
    union all
    select batch, 0, 0, 1 from waiting_rows
),

adjusted as (
    select batch, sum(stored) as stored, sum(quarantined) as quarantined, sum(waiting) as waiting
    from adjustments
    group by batch
),

counted as (
    select
        ledger.* exclude (waiting),
        rows + referenced + erased + bad_rows + ledger.waiting as rows_read,
        rows + if(status = 'stored', coalesce(adjusted.stored, 0), -repeats)::bigint as stored,
        bad_rows + coalesce(adjusted.quarantined, 0)::bigint as quarantined,
        if(status = 'stored', coalesce(adjusted.waiting, 0), ledger.waiting)::bigint as waiting
    from ledger_batches as ledger
    left join adjusted using (batch)
)

select
    batch,
    kind,
    file,
    status,
    rows_read,
    stored,
    rows_read - stored - quarantined - waiting as duplicates,
    quarantined,
    message,
    unanswered,
    stored_at::timestamptz as stored_at,
    coalesce(
        run,
        -- Format version 1 did not record the run.
        (select max(run) from ledger_runs where started_at::timestamptz <= counted.stored_at::timestamptz)
    ) as run,
    waiting,
    erased
from counted
