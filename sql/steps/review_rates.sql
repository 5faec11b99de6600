-- One row per day on which they changed: the desk's record up to then, as `error_share` needs it. The first row has none.
-- Rates are rounded, so that one more verdict does not restate every day that has an open dispute.
with days as (
    select known_on, sum(columns(* exclude (day, known_on))) from dispute_days group by known_on
    union all by name
    select date '-infinity' as known_on
),

totals as (
    select known_on, coalesce(sum(columns(* exclude (known_on))) over (order by known_on), 0)::bigint
    from days
),

rates as (
    select
        *,
        -- Until errors are adjudicated, reviewers' disagreement predicts how many are false: on CIFAR-10H, 3 for every
        -- 10 split verdicts. That prior is worth five adjudications.
        greatest(1 - 0.3 * splits / greatest(errors, 1), 0.2) as prior,
        (errors_upheld + 5 * prior) / (errors_checked + 5) as error_upheld,
        (disputes_upheld + (errors - errors_checked) * error_upheld + 0.5) / (disputes_checked + 1) as dispute_upheld
    from totals
)

select
    known_on,
    reviewed,
    disputes_checked,
    round(50 * dispute_upheld) / 50 as dispute_upheld_rate,
    errors_checked,
    round(50 * error_upheld) / 50 as error_upheld_rate,
    round((1 - error_upheld) * errors / greatest(reviewed, 1), 3) as false_error_rate,
    getvariable('miss_rate') as miss_rate
from rates
