-- One row per run, up to the one that published this file.
select
    run,
    started_at::timestamptz as started_at,
    as_of::timestamptz as as_of,
    timezone,
    status,
    release,
    batches_stored,
    files_refused,
    days_rebuilt,
    seconds,
    message
from ledger_runs
