-- One row per device that sent a case on the last day, or should have. Those outside their limits come first.
with judged as (
    select
        device,
        max(expected) filter (monitor = 'share') as expected_share,
        max(expected) filter (monitor = 'coverage') as expected_coverage,
        list(monitor order by monitor) filter (state = 'alert') as alerts
    from monitors
    where day = getvariable('last') and device is not null
    group by device
)

select device, coalesce(cases, 0) as cases, coalesce(share, 0) as share, coverage, withheld, judged.* exclude (device)
from (from daily_devices where day = getvariable('last')) as sent
full join judged using (device)
order by alerts is null, 2 desc, device
