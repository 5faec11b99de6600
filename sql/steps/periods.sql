-- One row per period and day in it: 'all' days, and the 'recent' 28 up to the last with a case that is no stray.
select 'all' as period, day, cases, accepted, referred, fallbacks
from daily_coverage
union all
select 'recent' as period, day, cases, accepted, referred, fallbacks
from daily_coverage, (select max(day) as last_day from project_days)
where day between last_day - 27 and last_day
