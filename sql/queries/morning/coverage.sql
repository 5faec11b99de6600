-- One row per day of the last thirteen weeks: its coverage, and what the monitor expected.
select day, days.cases, accepted, referred, fallbacks, coverage, state, expected, low, high, mix_effect, within_effect
from daily_coverage as days
left join (from monitors where monitor = 'coverage' and device is null) as judged using (day)
where day between getvariable('last') - 90 and getvariable('last')
order by day
