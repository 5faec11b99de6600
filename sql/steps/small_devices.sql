-- One row per touched day and device that the tables pool: under 10 cases, on a day with over 1,000 devices.
-- That keeps every table by device small when `device` is a serial number.
select day, device, '(other)' as pool
from new_cases
group by day, device
qualify count(*) over (partition by day) > 1000 and count(*) < 10
