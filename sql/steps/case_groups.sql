-- One row per group of the touched days' cases that are alike in all that the sums by class, confidence and slice ask.
-- Most cases have no label and fall in few groups, so those sums need not each read every case.
-- `cutoff` is the lower edge of a confidence bin, and NULL where no threshold would accept. Bins are hundredths,
-- thousandths from 0.99 up, or two significant digits of a selection score.
with binned as (
    select
        *,
        case
            when not selection_score then if(confidence >= 0.99, 1000, 100)
            when abs(confidence) < 1e-300 then 1  -- here and below -1e300, the arithmetic would overflow
            else 10 ^ (1 - floor(log10(abs(confidence))))
        end as steps,
        case
            when reason in ('always_review', 'hold') then null
            when confidence < -1e300 then confidence
            else floor(confidence * steps + 1e-10) / steps
        end as cutoff
    from weighted_cases
),

grouped as (
    select
        day, slices, release, predicted_class, true_class, review_class, cutoff, selection_score, status, receipt,
        weight, model_weight, is_accepted, is_error, is_certain_error, disputed, audit_open, on_sampled_day, on_whole_day,
        holds is not null and weight = 0 as is_held,  -- at the desk for a hold, and no part of the sample
        count(*) as cases,
        count(confidence) as scored,
        sum(confidence * model_weight) as confidence_weight,
        sum(greatest(1 - confidence, 0)) as expected_errors,
        count(wait_minutes) as reviewed,
        sum(wait_minutes) as minutes,
        sum(wait_minutes * wait_minutes) as minutes_squared,
        count(pending_since) as pending,
        sum(pending_since) as since_sum,
        sum(pending_since * pending_since) as since_squared
    from binned
    group by all
)

select
    *,
    slices.device,
    -- With `cases`, these are the `risk_counts`.
    cases * is_accepted::int as accepted,
    accepted * (is_error is not null)::int as labelled,
    accepted * (is_error is true)::int as errors,
    cases * (is_certain_error is true)::int as certain_errors,
    cases * on_whole_day::int as on_whole_days
from grouped
