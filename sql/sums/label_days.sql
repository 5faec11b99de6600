-- One row per day of receipt, device, and day on which accepted cases got their first label, which is taken at its word.
select
    day,
    device,
    known_on,
    coalesce(sum(cases) filter (labelled_unprompted), 0)::bigint as checks,
    coalesce(sum(cases) filter (labelled_unprompted and is_error), 0)::bigint as errors,
    coalesce(sum(cases) filter (not labelled_unprompted and is_error), 0)::bigint as complaints
from label_history
where is_first_label
group by day, device, known_on
