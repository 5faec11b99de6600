-- One row per change of the active release, with the first day that it decided: the one that the run before left open.
select coalesce(runs.as_of, happened_at)::date as day, action, releases.release, certified, threshold, replaced
from releases
asof left join (from runs where status != 'failed') as runs on happened_at >= started_at
where action != 'build'
order by event
