-- One row per local day, from the first with a case to the last with a case, an arrival or a review.
with days as (
    select day from daily_coverage
    union all
    select max(quarter_hour)::date from desk_events where activity > 0
)

select unnest(generate_series(min(day), max(day), interval 1 day))::date as day
from days
