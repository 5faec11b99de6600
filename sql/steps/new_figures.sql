-- One row per day whose headline figures differ from those last recorded in the ledger of runs. This run records them.
with totals as (
    select day, sum(labelled)::bigint as labelled, sum(errors)::bigint as errors
    from selective_risk
    group by day
),

desk as (
    select day, sum(pending)::bigint as pending
    from rejected_outcomes
    group by day
),

figures as (
    select day, cases, labelled, totals.errors, pending, basis, round(columns('^risk'), 9)
    from service_error
    join totals using (day)
    join desk using (day)
),

recorded as (
    select * exclude (run)
    from recorded_figures
    qualify run = max(run) over (partition by day)
),

emptied as (
    select day, 0 as cases, 0 as labelled, 0 as errors, 0 as pending
    from recorded
    anti join figures using (day)
)

from (from figures union all by name from emptied)
except
from recorded
