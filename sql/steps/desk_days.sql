-- One row per local day with a case, an arrival or a review. Gaps of up to 31 days between them are filled in.
-- Consecutive days share one planned `queue`, named by its first day. A stray span has a queue of its own.
with active as (
    select day from project_days
    union
    select quarter_hour::date from desk_events anti join stray_days using (day) where activity > 0
),

gaps as (
    select day, lead(day) over (order by day) as next_day
    from active
),

days as (
    select unnest(days_between(day, if(next_day - day - 1 <= 31, next_day - 1, day))) as day from gaps
    union
    select day from stray_days
    union
    select quarter_hour::date from desk_events where activity > 0
),

runs_of_days as (
    select day, day - (row_number() over (order by day))::int as run, day in (from project_days) as in_project
    from days
)

select
    day,
    coalesce(stray_days.first_day, min(day) over run) as queue,
    stray_days.first_day is null and bool_or(in_project) over run as is_judged
from runs_of_days
left join stray_days using (day)
window run as (partition by run)
