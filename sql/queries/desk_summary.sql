-- One row: the desk as it stands now, and the totals of the queue's last seven days up to `$day`.
with week as (
    from daily_desk
    where day <= $day
    qualify day > max(day) over () - 7
),

totals as (
    select
        min(day) as first_day,
        max(day) as last_day,
        count(*) as days,
        coalesce(sum(columns('^(arrivals|second_reviews|completed|overflow|hours_needed)$')), 0),
        if(count(hours_rostered) = count(*), sum(hours_rostered), null) as hours_rostered,
        sum(answered_in_time) filter (share_in_time is not null)
            / sum(arrivals - withdrawn) filter (share_in_time is not null) as share_in_time
    from week
)

select open_cases as cases_waiting, overdue, longest_wait_hours, totals.*
from (from daily_desk order by day desc limit 1), totals
