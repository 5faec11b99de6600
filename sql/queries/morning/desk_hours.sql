-- One row per day of the desk's last two weeks.
select day, hours_needed, hours_rostered
from daily_desk
where day <= getvariable('day')
qualify day > max(day) over () - 14
order by day
