-- One row: the one-sided upper bound on the risk window's risk, and how many times its sample would bring that bound
-- within the target if the share of errors stayed the same (NULL if no size would). `recent_` is the last two weeks.
-- `last_sampled` is the last day with a sampled case.
with totals as (
    select
        merged(selective_risk) as sums,
        sum(certain_errors) / sum(accepted) as certain,
        sum(represented * accepted) filter (day > getvariable('last') - 14)
            / sum(accepted) filter (day > getvariable('last') - 14) as recent_represented,
        max(day) filter (sampled > 0) as last_sampled
    from selective_risk
    where day between getvariable('since') and getvariable('last')
),

scaled as (
    select
        recent_represented,
        last_sampled,
        certain,
        1.05 ^ step as times,
        struct_update(
            sums,
            weight_squared := sums.weight_squared / times,
            error_weight_squared := sums.error_weight_squared / times
        ) as larger
    from totals, range(150) as steps (step)
),

bounds as (
    select recent_represented, last_sampled, times, greatest(error_share(larger, desk, z := getvariable('z')).high, certain) as high
    from scaled, review_reliability as desk
)

select
    arg_min(high, times) as at_most,
    min(times) filter (high <= getvariable('max_risk')) as times_needed,
    coalesce(any_value(recent_represented), 0) as recent_represented,
    any_value(last_sampled) as last_sampled
from bounds
