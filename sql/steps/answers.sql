-- One row per review of a case of the rebuilt days. `counts` marks each reviewer's last answer, which is their vote.
with listed as (
    select
        day, case_id, received_at, arrived_at, second_review, outcome_class, label_source,
        unnest(reviews, recursive := true)
    from rebuilt_cases
    where reviewers > 0
)

select *, finished_at = max(finished_at) over (partition by case_id, reviewer) and label is not null as counts
from listed
