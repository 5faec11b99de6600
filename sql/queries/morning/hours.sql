-- One row per hour of the last two weeks of the queue, on the local clock.
select hour::timestamp as hour, arrivals, capacity, backlog, open_cases, overdue
from hourly_queue
where day <= getvariable('day')
qualify day > max(day) over () - 14
order by hourly_queue.hour
