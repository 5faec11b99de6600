-- One row: the one-sided upper bound on the risk window's risk, and how many times its sample would bring that bound
-- within the target if the share of errors stayed the same (NULL if no size would). `recent_` is the last two weeks.
with totals as (
    select
        merged(selective_risk) as sums,
        sum(certain_errors) / sum(accepted) as certain,
        sum(represented * accepted) filter (day > getvariable('last') - 14)
            / sum(accepted) filter (day > getvariable('last') - 14) as recent_represented
    from selective_risk
    where day between getvariable('since') and getvariable('last')
),

scaled as (
    select
        recent_represented,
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
    select recent_represented, times, greatest(error_share(larger, desk, z := getvariable('z')).high, certain) as high
    from scaled, review_reliability as desk
)

select
    arg_min(high, times) as at_most,
    min(times) filter (high <= getvariable('max_risk')) as times_needed,
    coalesce(any_value(recent_represented), 0) as recent_represented
from bounds
