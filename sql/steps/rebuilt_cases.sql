-- One row per case of the days that this run rebuilds. The published `cases` has all days; no table is built from it.
-- A small device has its pool's name, and `own_device` its own.
select
    packed_cases.* replace (
        coalesce(pool, device) as device,
        struct_update(slices, device := coalesce(pool, device)) as slices
    ),
    device as own_device
from packed_cases
left join small_devices using (day, device)
