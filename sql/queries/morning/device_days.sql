-- One row per day and device, for four weeks. Five devices are named, those with an incident first; the rest are NULL.
with recent as (
    from daily_devices where day between getvariable('last') - 27 and getvariable('last')
),

with_incident as (
    select device from alerts
    where severity != 'info' and opened_on <= getvariable('day') and coalesce(resolved_on > getvariable('day'), true)
),

named as (
    select device, sum(cases) as total
    from recent
    group by device
    order by (device in (from with_incident)) is true desc, total desc, device
    limit 5
)

select day, named.device, sum(share) as share, sum(accepted) / sum(cases) as coverage
from recent
left join named using (device)
group by day, named.device, total
order by total desc nulls last, named.device, day
