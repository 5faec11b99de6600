-- One row per judged day: what decided its cases, the start of its risk window, and whether its tables pool devices.
select
    day,
    releases,
    coalesce(since, day) as sampled_since,
    day in (select day from daily_devices where device = '(other)') as is_crowded
from deciders
left join (select day, min(since) as since from risk_windows group by day) using (day)
order by day
