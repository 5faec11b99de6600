-- One row per ended day of the queue that the alerts judge. Until reviews are loaded, no case counts as overdue.
select
    day,
    arrivals,
    hours_rostered * getvariable('cases_per_reviewer_hour') as capacity,
    overflow,
    worst_backlog as backlog,
    backlog_limit,
    avg(arrivals) over (order by day rows 6 preceding) as usual_arrivals,
    if(sum(completed) over (order by day) > 0, overdue, null) as overdue
from daily_desk
join desk_days using (day)
where is_judged and day <= getvariable('last_ended')
order by day
