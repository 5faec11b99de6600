-- One row per day restated by the morning's runs, with its figures before the first run and after the last.
select
    day,
    arg_min_null(columns('_before$'), run),
    arg_max_null(columns(['cases', 'labelled', 'errors', 'pending', 'risk']), run)
from restatements
semi join (from runs where as_of::date = getvariable('morning')) as mornings using (run)
group by day
order by day desc
