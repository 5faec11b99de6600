-- One row per change of the active release. `day` is the first day it decided: the as-of day of the preceding run.
select coalesce(runs.as_of, happened_at)::date as day, action, releases.release, certified, threshold, replaced
from releases
asof left join (from runs where status != 'failed') as runs on happened_at >= started_at
where action != 'build'
order by event
