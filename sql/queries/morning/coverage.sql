-- One row per day of the last thirteen weeks: its coverage, and what the monitor expected.
-- The monitor judges `unheld`: the coverage that the day would have had with no hold.
select
    day, days.cases, accepted, referred, fallbacks, coverage, state, expected, low, high, mix_effect, within_effect,
    withheld, (accepted + withheld) / days.cases as unheld
from daily_coverage as days
left join (select day, sum(withheld) as withheld from daily_devices group by day) as held using (day)
left join (from monitors where monitor = 'coverage' and device is null) as judged using (day)
where day between getvariable('last') - 90 and getvariable('last')
order by day
