-- One row: the check counts of the run that published the warehouse, and the quarantined, waiting and unmatched rows.
-- A past morning counts only the batches that had come by then.
with later as (
    select batch
    from batches
    join runs using (run)
    where as_of::date > getvariable('morning') and not getvariable('is_latest')
)

select
    count(*) as checks,
    count(*) filter (passed) as passed,
    (select count(*) from quarantine anti join later using (batch)) as quarantined,
    (select coalesce(sum(waiting), 0) from batches anti join later using (batch) where status = 'stored') as waiting,
    (select count(*) from unmatched_labels anti join later using (batch)) as unmatched,
    (select count(*) from batches where status = 'refused' and getvariable('is_latest')) as refused
from checks
where run = (select max(run) from runs)
