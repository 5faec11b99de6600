-- One row per day and run that changed figures which an earlier run had published for that day.
with history as (
    from recorded_figures
    union all by name
    select (select max(run) from runs) as run, * from new_figures
),

changes as (
    select *, lag(history) over (partition by day order by run) as earlier
    from history
)

select
    day,
    run,
    started_at as restated_at,
    if(cases = earlier.cases, 'labels', 'cases') as cause,
    earlier.cases as cases_before,
    cases,
    earlier.labelled as labelled_before,
    labelled,
    earlier.errors as errors_before,
    errors,
    earlier.pending as pending_before,
    pending,
    earlier.basis as basis_before,
    basis,
    earlier.risk as risk_before,
    risk,
    earlier.risk_low as risk_low_before,
    risk_low,
    earlier.risk_high as risk_high_before,
    risk_high
from changes
join runs using (run)
where earlier.run is not null
