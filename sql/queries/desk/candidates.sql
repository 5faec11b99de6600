-- One row per published case that could need a person: the desk's cases received since `$oldest`, those recalled since
-- `$recall_since`, and contested cases of any age. `columns` are those of `contested_cases`. With `$contested_only`,
-- `cases` is not read. On a day whose accepted cases are all labelled, an audit needs no review.
with whole_days as (
    select day
    from selective_risk
    where day >= $oldest::date
    group by day
    having sum(on_whole_days) = sum(accepted)
),

recent as (
    select {columns}, logged_label, outcome_labels, day in (from whole_days) as on_whole_day
    from cases_since(least($oldest::date, $recall_since::date))
    where not $contested_only
        and (received_at >= $oldest and (arrived_at is not null or reviewers > 0)
            or decision = 'accept' and holds is not null)
)

select
    *,
    decision = 'accept' and holds is not null as recalled,
    received_at < $oldest and (recalled and day >= $recall_since::date) is not true as expired
from (from recent union all by name from contested_cases anti join recent using (case_id))
where case_id not similar to 'erased-[0-9a-f]{{32}}'  -- an erased case has no photo to show
