-- One row: the share of the last judged day's cases that came from pooled devices.
select coalesce(sum(cases) filter (device = '(other)') / sum(cases) filter (device is null), 0)
from monitors
where monitor = 'coverage' and day = (select max(day) from monitors where monitor = 'coverage')
