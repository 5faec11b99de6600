-- One row per release, decision and cutoff. Weights are post-stratified by decision, so that a 2% audit and fully
-- reviewed referrals can be added up. `unsampled` counts the cases of a decision that has no label at all.
with strata as (
    select release, is_accepted, sum(cases) / nullif(sum(weight), 0) as scale
    from confidence_days
    where cutoff is not null
    group by all
)

select
    release,
    cutoff,
    sum(cases) as cases,
    sum(if(scale is null, cases, 0)) as unsampled,
    bool_or(selection_score) as selection_score,
    sum(confidence_weight * scale) as confidence_weight,
    unnest(merged(confidence_days, scale := strata.scale))
from confidence_days
left join strata using (release, is_accepted)
group by release, is_accepted, cutoff
