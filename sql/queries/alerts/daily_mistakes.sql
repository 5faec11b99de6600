-- One row per day of `cases` that had an accepted case: how many were checked, and the mistakes known by now.
select
    day,
    count(*) filter (labelled_unprompted) as checks,
    count(*) filter (labelled_unprompted and is_error) as errors,
    count(*) filter (not labelled_unprompted) as unchecked,
    count(*) filter (not labelled_unprompted and is_error) as complaints
from {cases}
where decision = 'accept'
group by day
order by day
