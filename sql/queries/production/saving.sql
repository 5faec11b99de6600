-- One row, or none: the lowest cutoff whose upper bound at $z meets $max_risk, and the referrals that it would have
-- spared $release in the days from $recent_since. The bound is from the days from $first_day to $last_day.
-- The sums do not say which referrals rest on one reviewer, so every label is taken to, and the saving may be larger.
with confidence_days as (
    from main.confidence_days where day between $first_day and $last_day
),

steps as (
    {confidence_steps}
),

above as (
    select cutoff, sum(columns(* exclude (release, cutoff, selection_score, confidence_weight))) over (order by cutoff desc)
    from (select * replace (weight - error_weight as one_reviewer_weight) from steps)
    where cutoff is not null
    qualify row_number() over (partition by cutoff) = 1
),

bounds as (
    select cutoff, error_share(above, desk, $z) as risk
    from above, review_reliability as desk
    where unsampled = 0
),

lowest as (
    select cutoff, risk.value as risk from bounds where risk.high <= $max_risk order by cutoff limit 1
)

select
    lowest.cutoff as threshold,
    lowest.risk,
    count(distinct day) as days,
    sum(cases) as cases,
    sum(if(is_accepted, cases, 0)) as accepted,
    sum(if(recent.cutoff >= lowest.cutoff, cases, 0)) as accepted_then
from lowest, main.confidence_days as recent
where release = $release and day >= $recent_since
group by all
