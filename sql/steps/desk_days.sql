-- One row per local day with a case, an arrival or a review. Gaps of up to 31 days between them are filled in.
-- Consecutive days share one planned `queue`, named by its first day. A stray span has a queue of its own.
with active as (
    select day from project_days
    union
    select desk_day from desk_events anti join stray_days using (day) where is_active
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
    select desk_day from desk_events where is_active
),

runs_of_days as (
    select day, day - (row_number() over (order by day))::int as run, day in (from project_days) as in_project
    from days
)

select
    day,
    coalesce(stray_days.first_day, min(day) over run) as queue,
    stray_days.first_day is not null as is_stray,
    not is_stray and bool_or(in_project) over run as is_judged
from runs_of_days
left join stray_days using (day)
window run as (partition by run)
