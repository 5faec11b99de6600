-- One row per period, slice and value, compared with all other values of that slice together.
-- The intervals are not corrected for multiple comparisons: one in twenty excludes zero by chance.
with aged as (
    -- Adds the sums of the pending cases' ages, and of their squares.
    select * replace (
        minutes + greatest(pending * waited_until(day) - since_sum, 0) as minutes,
        minutes_squared + pending * waited_until(day) ^ 2 - 2 * waited_until(day) * since_sum + since_squared
            as minutes_squared
    )
    from slice_days
),

totals as (
    select
        period,
        slice,
        value,
        sum(columns('^(cases|accepted|labelled|(certain_)?errors|on_whole_days|reviewed|minutes.*)$')),
        merged(aged) as sums
    from aged
    join (select period, day from periods) using (day)
    group by period, slice, rollup (value)
),

estimates as (
    select
        period,
        slice,
        own.value,
        own.cases::bigint as cases,
        (own.cases - own.accepted)::bigint as referred,
        own.reviewed::bigint as reviewed,
        share_of(own.cases - own.accepted, own.cases) as rate,
        share_of(every.cases - every.accepted - own.cases + own.accepted, every.cases - own.cases) as rest_rate,
        mean_of(own.minutes, own.minutes_squared, own.cases - own.accepted) as wait,
        mean_of(
            greatest(every.minutes - own.minutes, 0),
            every.minutes_squared - own.minutes_squared,
            every.cases - every.accepted - own.cases + own.accepted
        ) as rest_wait,
        risk_of(own, desk) as estimate,
        error_share(without(every.sums, own.sums), desk) as rest_risk
    from totals as own
    join totals as every using (period, slice)
    cross join review_reliability as desk
    where own.value is not null and every.value is null
),

gaps as (
    select
        *,
        gap(rate, rest_rate) as rate_gap,
        gap(wait, rest_wait) as wait_gap,
        gap({'value': estimate.risk, 'low': estimate.risk_low, 'high': estimate.risk_high}, rest_risk) as risk_gap
    from estimates
)

select
    period,
    slice,
    value,
    cases,
    referred,
    rate.value as referral_rate,
    rate.low as referral_rate_low,
    rate.high as referral_rate_high,
    rest_rate.value as rest_referral_rate,
    rate_gap.low as referral_gap_low,
    rate_gap.high as referral_gap_high,
    referred - reviewed as pending,
    wait.value as wait_minutes,
    rest_wait.value as rest_wait_minutes,
    wait_gap.low as wait_gap_low,
    wait_gap.high as wait_gap_high,
    unnest(estimate),
    gaps.rest_risk.value as rest_risk,
    risk_gap.low as risk_gap_low,
    risk_gap.high as risk_gap_high
from gaps
