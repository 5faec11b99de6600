-- One row per span of days with cases. More than 14 empty days in a row end a span.
-- A stray span comes from a mistyped date or a wrong clock. Its cases are stored and counted, but stay out of the
-- alerts and of other days' queue. The largest span is never stray. Another is if one of these holds:
--   * it has under 10 cases;
--   * it comes before the largest, and has under 14 days with cases and under a twentieth of a typical day's cases.
--     A later span is not held to that, since it may be a small live feed after a large backfill;
--   * it comes before the largest, and more than a year with nothing but strays lies between them.
with days as (
    select day, sum(cases) as cases, day - lag(day) over (order by day) - 1 as empty_days
    from daily_devices
    group by day
),

numbered as (
    select *, count(*) filter (empty_days > 14) over (order by day) as span
    from days
),

spans as (
    select min(day) as first_day, max(day) as last_day, count(*) as days, sum(cases) as cases
    from numbered
    group by span
),

scale as (
    -- The typical day is weighted by its cases, so that strays cannot lower it.
    select
        (select arg_max(first_day, (cases, first_day)) from spans) as largest,
        (select sum(cases * cases) / sum(cases) from days) as typical_day
),

sized as (
    select
        *,
        first_day != largest and cases < 10 or first_day < largest and days < 14 and cases < typical_day / 20 as is_small
    from spans, scale
),

after_a_year as (
    select first_day
    from sized
    where not is_small and first_day <= largest
    qualify first_day - lag(last_day) over (order by first_day) > 366
)

select first_day, last_day, is_small or (first_day < (select max(first_day) from after_a_year)) is true as is_stray
from sized
