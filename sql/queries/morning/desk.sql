-- One row: totals for the last seven days of the queue. `hours_rostered` is NULL if any hour has no roster.
with week as (
    from hourly_queue
    where day <= getvariable('day')
    qualify day > max(day) over () - 7
)

select
    count(distinct day) as days,
    sum(arrivals) as arrivals,
    sum(completed) as completed,
    sum(overflow) as overflow,
    sum(arrivals) / getvariable('rate') as hours_needed,
    if(count(capacity) = count(*), sum(capacity) / getvariable('rate'), null) as hours_rostered,
    arg_max_null(backlog, hour) as backlog,
    arg_max(open_cases, hour) as open_cases
from week
