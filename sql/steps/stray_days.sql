-- One row per day of a stray span: see `case_spans`.
select unnest(days_between(first_day, last_day)) as day, first_day
from case_spans
where is_stray
