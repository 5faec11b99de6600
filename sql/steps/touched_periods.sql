-- The first day of each week and month that has a touched day.
select distinct unnest([date_trunc('week', day), date_trunc('month', day)])::date as first_day
from touched_day
