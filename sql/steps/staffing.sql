-- One row per interval of staffed time. On a day with roster rows, the latest file's rows replace the weekly shifts.
-- A row belongs to the day on which it starts. One that is longer than a day is split at each midnight.
with roster_days as (
    select
        sequence,
        day::date as day,
        greatest(starts_at, day::timestamptz) as starts_at,
        if(is_long, least(ends_at, (day::date + 1)::timestamptz), ends_at) as ends_at,
        reviewers * coalesce(cases_per_reviewer_hour, getvariable('cases_per_reviewer_hour')) as cases_per_hour
    from (select *, epoch(ends_at) - epoch(starts_at) > 25 * 3600 as is_long from lake_roster) as lake_roster,
        unnest(
            generate_series(starts_at::date, if(is_long, ends_at - interval 1 microsecond, starts_at)::date, interval 1 day)
        ) as series (day)
    where lake_roster.ends_at >= (select min(day) - 2 from replanned_days)
),

shift_days as (
    select day from replanned_days
    union
    select day - 1 from replanned_days
)

select starts_at, ends_at, cases_per_hour
from roster_days
qualify sequence = max(sequence) over (partition by day)
union all
select
    (day + starts)::timestamptz,
    (day + (ends <= starts)::int + ends)::timestamptz,
    reviewers * getvariable('cases_per_reviewer_hour')
from shift_days
anti join roster_days using (day)
join shifts on list_contains(weekdays, isodow(day)) and day between coalesce(since, day) and coalesce(until, day)
