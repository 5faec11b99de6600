-- One row per batch that one run stored.
select batch, kind, file, rows_read, stored, duplicates, quarantined, waiting
from batches
where run = getvariable('run')
order by stored_at
