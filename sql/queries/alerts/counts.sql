-- One row per judged day and device, with small devices pooled. Labels count on the day when they became known.
with counts as (
    select day, device, cases, accepted, fallbacks, withheld
    from daily_devices
    anti join stray_days using (day)
    union all by name
    select known_on as day, device, checks, errors, complaints
    from label_days
    anti join stray_days using (day)
),

pooled as (
    select counts.* replace (if(day >= own_since, device, '(other)') as device)
    from counts
    semi join judged_days using (day)
    left join judged_devices using (device)
)

select day, device, coalesce(sum(columns(* exclude (day, device))), 0)::double
from pooled
group by day, device
