-- One row per local hour of the desk's days. Counting on from each midnight gives 23 or 25 when the clocks change.
with days as (
    select day, day::timestamptz as starts_at, (day + 1)::timestamptz as ends_at
    from desk_days
)

select day, hour, least(hour + interval 1 hour, ends_at) as ends_at
from days, unnest(range(starts_at, ends_at, interval 1 hour)) as series (hour)
