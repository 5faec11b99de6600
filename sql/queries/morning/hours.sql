-- One row per hour of the queue's last two weeks, on the local clock. The latest morning's go on to the last run's cases.
with shown as (
    from hourly_queue
    where day <= getvariable('day') or getvariable('is_latest')
    qualify hour <= max(hour) filter (day <= getvariable('day') or arrivals + completed > 0) over ()
)

select hour::timestamp as hour, open_cases, overdue
from shown
qualify day > max(day) over () - 14
order by shown.hour
