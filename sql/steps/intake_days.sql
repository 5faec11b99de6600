-- One row per stored batch, and per file that a day's last run refused; a run that refused none has a row with no file.
-- A bad row may have no time of its own, so `day` is the last day that had ended when the run was made.
with nights as (
    select run, status, as_of::date - 1 as day
    from runs
)

select day, batch, file, rows_read, quarantined, null::varchar as refusal
from batches
asof join nights on batches.run >= nights.run
where batches.status = 'stored' and day <= getvariable('last_ended')
union all
select day, null, file, 0, 0, message
from (select day, max(run) as run from nights where status != 'failed' group by day)
left join ledger_refusals using (run)
where day <= getvariable('last_ended')
