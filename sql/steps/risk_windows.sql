-- One row per ended day, window and device: the sample as it was known by that day's end. A window holds the latest
-- so many days that had a sample, and the days between them. It spans at most 90 days, and holds no stray case.
-- Small devices are pooled, or serial numbers would each have a row for every day on which a window holds them.
with days as (
    select day, min(known_on) filter (sampled > 0) as sampled_on
    from daily_coverage
    anti join stray_days using (day)
    left join risk_history using (day)
    group by day
),

window_ends as (
    select judged_days.day as judged_on, latest_day
    from judged_days
    asof join (select sampled_on, max(day) over (order by sampled_on) as latest_day from days where sampled_on is not null)
        on judged_days.day >= sampled_on
),

windows as (
    select judged_on, day, list_min([size for size in getvariable('risk_windows') if size > later_samples]) as size
    from (
        select
            judged_on,
            day,
            count(*) filter (sampled_on <= judged_on) over (
                partition by judged_on order by day desc rows between unbounded preceding and 1 preceding
            ) as later_samples
        from window_ends
        join days on day between latest_day - 89 and latest_day
    )
    where size is not null
),

traffic as (
    select day, if(own_since is null, '(other)', device) as device, own_since, sum(accepted) as accepted
    from daily_devices
    left join judged_devices using (device)
    group by all
),

parts as (
    select judged_on, size, history.* exclude (known_on, known_until), own_since
    from windows
    join risk_history as history on history.day = windows.day and judged_on >= known_on and judged_on < known_until
    left join judged_devices using (device)
    union all by name
    select judged_on, size, traffic.*
    from windows
    join traffic using (day)
)

-- Each row has the days that no shorter window holds.
select
    judged_on as day,
    size,
    device,
    min(parts.day) filter (sampled > 0) as since,
    sum(accepted) as accepted,
    sum(certain_errors) as certain_errors,
    unnest(merged(parts))
from (select * replace (if(judged_on >= own_since, device, '(other)') as device) from parts) as parts
group by judged_on, size, device
