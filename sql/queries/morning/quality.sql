-- One row: the check counts of the run that published the warehouse, and the quarantined, waiting and unmatched rows.
select
    count(*) as checks,
    count(*) filter (passed) as passed,
    count(distinct table_name) as tables,
    (select count(*) from quarantine) as quarantined,
    (select coalesce(sum(waiting), 0) from batches where status = 'stored') as waiting,
    (select count(*) from unmatched_labels) as unmatched,
    (select count(*) from batches where status = 'refused' and getvariable('is_latest')) as refused
from checks
where run = (select max(run) from runs)
