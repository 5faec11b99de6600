-- The published cases of the sample's days, as the warehouse's steps read them: a small device has its pool's name.
select published_cases.* replace (coalesce(listed.device, '(other)') as device), published_cases.device as own_device
from published_cases
left join daily_devices as listed using (day, device)
