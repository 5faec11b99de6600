-- One row per day of the $days from $today. With no weekly shifts, they move to where the roster files have a week.
with roster as (
    select min(starts_at)::date as first_day, max(greatest(starts_at, ends_at - interval 1 microsecond))::date as last_day
    from lake_roster
    where not exists (from shifts)
)

select least(greatest($today, first_day), last_day - 6) + later::int as day
from roster, range($days) as series (later)
