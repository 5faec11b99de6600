-- One row per lake row whose key was stored earlier. The first row wins; each later one is a duplicate or a conflict.
-- A duplicate case may add a label that the first lacked, but not contradict the first label given.
with repeated_cases as (
    select *, row_number() over (partition by case_id order by sequence, line) as place
    from lake_decisions
    where case_id in (select case_id from lake_decisions where raw is not null)
),

compared_cases as (
    select this.batch, this.sequence, this.line, this.case_id, this.raw, this.place, this.label,
        same_case(this, earliest) as same
    from repeated_cases as this
    join repeated_cases as earliest on this.case_id = earliest.case_id and earliest.place = 1
),

case_repeats as (
    select batch, sequence, line, case_id, raw, label,
        not same or coalesce(label != arg_min(label, place) filter (same) over (partition by case_id), false) as conflicts
    from compared_cases
    qualify place > 1
),

review_repeats as (
    select batch, sequence, line, case_id, raw,
        (label, started_at, prediction_shown)
        is distinct from first((label, started_at, prediction_shown)) over same_key as conflicts
    from lake_reviews
    where case_id in (select case_id from lake_reviews where raw is not null)
    window same_key as (partition by case_id, reviewer, finished_at order by sequence, line)
    qualify row_number() over same_key > 1
),

outcome_repeats as (
    select batch, sequence, line, case_id, raw,
        (label, result, audit_probability)
        is distinct from first((label, result, audit_probability)) over same_key as conflicts
    from lake_outcomes
    anti join invalid_outcomes using (sequence, line)
    where case_id in (select case_id from lake_outcomes where raw is not null)
    window same_key as (partition by case_id, source, observed_at order by sequence, line)
    qualify row_number() over same_key > 1
)

from case_repeats
union all by name
from review_repeats
union all by name
from outcome_repeats
