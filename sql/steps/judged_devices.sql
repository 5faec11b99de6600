-- One row per device that the alerts judge on its own, from `own_since`. Until then it is pooled in '(other)'.
-- That is the first day on which one of these holds, so later days never change it:
--   * at most 100 devices have been seen in all;
--   * it sends 50 cases and 1% of the day's;
--   * it has sent 10 cases on each of three days.
with devices as (
    select
        device,
        min(day) as first_day,
        min(day) filter (cases >= 50 and share >= 0.01) as large_on,
        (min(day, 3) filter (cases >= 10))[3] as regular_on
    from daily_devices
    semi join judged_days using (day)
    anti join stray_days using (day)
    group by device
),

fleet as (
    -- The '(other)' of `daily_devices` stands for many devices, and hides the day on which each of them first came.
    select
        *,
        count(*) over so_far <= 100 and not bool_or(device = '(other)') over so_far as is_small_fleet,
        first_day in (select day from daily_devices where device = '(other)') as may_be_older
    from devices
    window so_far as (order by first_day)
)

select
    device,
    least(if(is_small_fleet, first_day, null), large_on, regular_on) as own_since,
    if(may_be_older and own_since > first_day, 'infinity'::double, own_since - first_day) as days_pooled
from fleet
where own_since is not null and device != '(other)'
