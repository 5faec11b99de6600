-- One row per day that has ended, from the first that has a case.
select unnest(generate_series(min(day), getvariable('last_ended'), interval 1 day))::date as day
from daily_coverage
