-- One row per judged day: what decided its cases, the first day of each of its risk windows, whether its tables pool
-- devices, and the desk's rates as they then stood.
with starts as (
    select day, size, min(since) as since from risk_windows group by day, size
),

windows as (
    select day, list({'size': size, 'since': since}) as starts from starts group by day
)

select
    day,
    releases,
    [coalesce(list_min([one.since for one in starts if one.size <= size]), day) for size in getvariable('risk_windows')]
        as sampled_since,
    day in (select day from daily_devices where device = '(other)') as is_crowded,
    review_rates.*
from deciders
left join windows using (day)
asof join review_rates on day >= known_on
order by day
