-- One row per monitor of all devices: its state at the day's end. Coverage is judged only on a day with cases.
select monitor, state
from monitors
where device is null and day = if(monitor = 'coverage', getvariable('last'), getvariable('day'))
