-- One row per period and day in it: 'all' days, and the 'recent' 28 up to the last that has a case.
select 'all' as period, day, cases, accepted, referred, fallbacks
from daily_coverage
union all
select 'recent' as period, day, cases, accepted, referred, fallbacks
from daily_coverage
qualify day > max(day) over () - 28
