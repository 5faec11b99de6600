-- One row per day of the queue, old or new, from the first whose cases, roster or settings have changed.
-- A day's queue depends only on the days up to it, so the earlier rows are kept.
with days as (
    select day, desk_inputs.inputs is distinct from previous.inputs or day in (from touched_day) as has_changed
    from desk_inputs
    full join previous_desk_inputs as previous using (day)
)

select day
from days
where day >= (select min(day) from days where has_changed)
