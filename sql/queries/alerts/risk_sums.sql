-- One row per judged day, device and risk window, with small devices pooled. It has the days that no shorter window holds.
with pooled as (
    select risk_windows.* exclude (since) replace (if(day >= own_since, device, '(other)') as device)
    from risk_windows
    left join judged_devices using (device)
)

select day, device, size, coalesce(sum(columns(* exclude (day, device, size))), 0)::double
from pooled
group by day, device, size
