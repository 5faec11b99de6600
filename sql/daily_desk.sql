-- One row per local day of the queue, up to the day of the run. That last row is always there, and it has the desk as
-- it stands now, as the worklist does: with every answer that is known, with recalled cases, and with the cases that a
-- run has brought to the desk before their planned arrival.
with days as (
    select
        day,
        sum(columns('^(arrivals|second_reviews|completed|answered_in_time|withdrawn|overflow)$')),
        if(count(capacity) = count(*), sum(capacity), null) as capacity,
        arg_max_null(columns('^(open_cases|overdue|longest_wait_hours)$'), hour),
        arg_max(backlog, (backlog - backlog_limit, hour)) as worst_backlog,
        arg_max(backlog_limit, (backlog - backlog_limit, hour)) filter (backlog is not null) as backlog_limit,
        max(hour) filter (arrivals > answered_in_time + withdrawn) as last_unanswered
    from hourly_queue
    where day <= getvariable('as_of_hour')::date
    group by day
),

present as (
    select
        getvariable('as_of_hour')::date as today,
        coalesce(sum(if(hour > getvariable('as_of_hour'), expiring + recalled, if(day >= recall_since, recalled, 0))), 0)
            as waiting,
        min(expiring_since) filter (hour > getvariable('as_of_hour')) as waiting_since,
        sum(if(hour < getvariable('as_of_hour'), fell_overdue, 0) - if(hour <= getvariable('as_of_hour'), closed_overdue, 0))
            as waiting_overdue
    from desk_events, (select min(recall_since) as recall_since from holds where lifted_at is null)
    where day >= least(getvariable('as_of_hour')::date - getvariable('expire_days')::int - 1, recall_since)
)

select
    day,
    coalesce(arrivals, 0)::bigint as arrivals,
    coalesce(second_reviews, 0)::bigint as second_reviews,
    coalesce(completed, 0)::bigint as completed,
    coalesce(arrivals, 0) / getvariable('cases_per_reviewer_hour') as hours_needed,
    round(capacity / getvariable('cases_per_reviewer_hour'), 9) as hours_rostered,
    coalesce(answered_in_time, 0)::bigint as answered_in_time,
    coalesce(withdrawn, 0)::bigint as withdrawn,
    case
        when last_unanswered is null
            or epoch(getvariable('as_of_hour')) - epoch(last_unanswered) >= 3600 * (getvariable('max_wait_hours') + 1)
        then answered_in_time / nullif(arrivals - withdrawn, 0)
    end as share_in_time,
    coalesce(waiting, open_cases)::bigint as open_cases,
    if(waiting is null, overdue, least(greatest(waiting_overdue, 0), waiting))::bigint as overdue,
    case
        when waiting is null then longest_wait_hours
        when waiting_since is not null then greatest(epoch(getvariable('as_of_hour')) - epoch(waiting_since), 0) / 3600
    end as longest_wait_hours,
    worst_backlog,
    backlog_limit,
    round(overflow, 9) as overflow
from days
full join (select * rename (today as day) from present) using (day)
