-- One row per day of receipt, hour of arrival, device group and urgency.
select
    row_number() over (order by day, hour, device_group, urgent) - 1 as slot,
    day, hour, device_group, urgent,
    count(*)::double as cases,
    count(*) filter (is_accepted)::double as accepted
from traffic
group by day, hour, device_group, urgent
