-- One row per day of `cases` that had an accepted case: how many were checked, and the mistakes known by now.
-- `reported` is the share of its complaints that have had the time to come in, by the delays of those that have.
with accepted as (
    select
        day, labelled_unprompted as is_checked, is_error,
        if(not is_checked and is_error, greatest(outcome_labels[1].observed_at::date - day, 0), null) as delay
    from {cases}
    where decision = 'accept'
),

counts as (
    select
        day, delay, count(*) filter (is_checked) as checks, count(*) filter (is_checked and is_error) as errors,
        count(*) filter (not is_checked) as unchecked, count(delay) as complaints
    from accepted
    group by day, delay
),

days as (
    select day, sum(columns(* exclude (day, delay)))::double, (select max(day + delay::int) from counts) - day as age
    from counts
    group by day
)

select
    * exclude (age),
    coalesce((select sum(complaints * (delay <= age)::int) / sum(complaints) from counts where delay >= 0), 1) as reported
from days
order by day
