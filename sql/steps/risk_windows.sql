-- One row per ended day and device: the sample of the latest `risk_days` days that had one, as it was known by that
-- day's end. A window spans at most 90 days, and holds no stray case.
with sampled_days as (
    select day, min(known_on) as sampled_on, max(day) over (order by sampled_on) as latest_day
    from risk_history
    anti join stray_days using (day)
    group by day
),

window_ends as (
    select judged_days.day as judged_on, latest_day
    from judged_days
    asof join sampled_days on judged_days.day >= sampled_on
),

windows as (
    select judged_on, day
    from window_ends as ends
    join sampled_days on day between ends.latest_day - 89 and ends.latest_day and sampled_on <= judged_on
    qualify row_number() over (partition by judged_on order by day desc) <= getvariable('risk_days')
)

select judged_on as day, device, min(windows.day) as since, unnest(merged(history))
from windows
join risk_history as history on history.day = windows.day and judged_on >= known_on and judged_on < known_until
group by judged_on, device
