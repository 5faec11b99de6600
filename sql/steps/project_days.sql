-- One row per local day from the first case to the last, strays aside. An outage of over a year is skipped.
with spans as (
    select first_day, last_day, lead(first_day) over (order by first_day) as next_day
    from case_spans
    where not is_stray
)

select unnest(days_between(first_day, if(next_day - last_day <= 366, next_day - 1, last_day))) as day
from spans
