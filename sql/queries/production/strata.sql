-- One row per stratum. Its labelled cases are scaled up to all of its cases, which allows for those not answered yet.
-- A release with no answered audit is left out while another has one: it has just been promoted.
with totals as (
    select
        stratum_release,
        stratum_device,
        stratum_decile,
        count(*) as cases,
        count(*) filter (own_weight > 0) as labelled,
        cases / nullif(sum(own_weight), 0) as scale,
        count(*) filter (not is_accepted and second_review and reviewers > 1) as reviewed_twice,
        count(*) filter (not is_accepted and second_review and (tied or reviewers > 2)) as disagreed
    from weighted
    group by all
)

from totals
qualify not (
    bool_or(stratum_decile = -1 and labelled = 0) over (partition by stratum_release)
    and bool_or(stratum_decile = -1 and labelled > 0) over ()
)
