-- One row per stratum. Its labelled cases are scaled up to all of its cases, which allows for those not answered yet.
-- A release with no answered audit is left out while another has one: it has just been promoted.
with parts as (
    select
        stratum_release,
        stratum_device,
        stratum_decile,
        count(*) filter (stratum_decile != -1) as cases,
        count(*) filter (own_weight > 0) as labelled,
        sum(own_weight) as weight,
        count(*) filter (not is_accepted and second_review and reviewers > 1) as reviewed_twice,
        count(*) filter (not is_accepted and second_review and (tied or reviewers > 2)) as disagreed
    from weighted
    group by all

    union all

    select release, '', -1, cases, 0, 0, 0, 0
    from twin.confidence_days
    where is_accepted and cutoff is not null and list_contains(getvariable('days'), day)
),

totals as (
    select stratum_release, stratum_device, stratum_decile, sum(columns(* exclude (stratum_release, stratum_device, stratum_decile)))
    from parts
    group by all
)

select *, cases / nullif(weight, 0) as scale
from totals
qualify not (
    bool_or(stratum_decile = -1 and labelled = 0) over (partition by stratum_release)
    and bool_or(stratum_decile = -1 and labelled > 0) over ()
)
