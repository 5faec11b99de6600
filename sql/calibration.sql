-- One row per release and confidence bin, over accepted and referred cases. Releases with a selection score have none.
with binned as (
    select *, list_max([edge for edge in [0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]::double[] if edge <= cutoff]) as bin_low
    from confidence_steps
    where cutoff is not null
    qualify not bool_or(selection_score) over (partition by release)
),

bins as (
    select
        release,
        bin_low,
        sum(cases)::bigint as cases,
        sum(sampled)::bigint as sampled,
        sum(confidence_weight) / nullif(sum(weight), 0) as confidence,
        if(sum(unsampled) = 0, error_share(merged(binned), any_value(desk)), null) as wrong
    from binned cross join review_reliability as desk
    group by release, bin_low
)

select
    release,
    bin_low,
    case when bin_low = 0 then 0.5 when bin_low < 0.9 then round(bin_low + 0.1, 1) when bin_low = 0.9 then 0.95
        when bin_low = 0.95 then 0.99 else 1 end as bin_high,
    cases,
    sampled,
    if(wrong is not null, least(confidence, 1), null) as confidence,
    1 - wrong.value as accuracy,
    1 - wrong.high as accuracy_low,
    1 - wrong.low as accuracy_high
from bins
