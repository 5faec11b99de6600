-- One row per recent case. `hour` is its arrival at the desk, in local hours from its own day's midnight.
-- `is_accepted` is its decision under the holds that are now in force: `held` is the condition that one covers it.
with cases as (
    select *, list_contains(getvariable('image_batches'), batch) as from_image from received
),

largest as (
    select device from received group by device order by count(*) desc, device limit getvariable('max_devices')
)

select
    cases.*,
    (decision = 'accept' or holds is not null) and not ({held}) as is_accepted,
    if(device in (from largest union select unnest(getvariable('unpooled'))), device, getvariable('pool')) as device_group,
    date_diff('hour', day::timestamp, arrival_time(getvariable('arrival'), received_at, from_image, times)::timestamp) as hour
from cases
join scheduled_runs using (day)
