-- One row per overall monitor: its state at the day's end. Coverage is evaluated only on days with cases.
select monitor, state
from monitors
where device is null and day = if(monitor = 'coverage', getvariable('last'), getvariable('day'))
