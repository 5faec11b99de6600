-- One row per ended day that the alerts judge, from the first case that is no stray.
-- From 90 days into an outage nothing changes, so only days with new labels, and the last day, are judged.
with days as (
    select unnest(days_between(first_day, last_day + 90)) as day from case_spans where not is_stray
    union
    select known_on from label_days anti join stray_days using (day)
    union
    select getvariable('last_ended')
)

select day
from days
where day between (select min(day) from project_days) and getvariable('last_ended')
