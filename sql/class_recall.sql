-- One row per period, decider and true class. The sample is post-stratified by decision.
-- Recall is NULL if accepted or referred cases have no sample, since one stratum alone would be biased.
with strata as (
    select
        period,
        decider,
        is_accepted,
        sum(class_days.cases) as cases,
        sum(sampled) as sampled,
        sum(represented) as represented,
        sum(class_days.cases) / nullif(sum(weight), 0) as scale
    from class_days
    join periods using (day)
    group by all
),

bases as (
    select
        period,
        decider,
        case when bool_and(sampled = cases) then 'census' when bool_and(sampled > 0) then 'sample' end as basis,
        sum(represented) / sum(cases) as represented
    from strata
    group by all
),

classes as (
    select period, decider, class, merged(class_days, scale := strata.scale) as sums
    from class_days
    join periods using (day)
    join strata using (period, decider, is_accepted)
    where class is not null
    group by all
),

misses as (
    select classes.*, basis, represented, if(basis is not null, error_share(sums, desk), null) as missed
    from classes
    join bases using (period, decider)
    cross join review_reliability as desk
)

select
    period,
    decider,
    class,
    sums.sampled,
    represented,
    basis,
    if(basis is not null, sums.weight, null) as cases,
    1 - missed.value as recall,
    1 - missed.high as recall_low,
    1 - missed.low as recall_high
from misses
