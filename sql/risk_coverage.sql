-- One row per release and threshold: the coverage and risk that it would have given on the release's cases.
-- Desk hours are for its referrals, and the audits and second reviews expected at a risk of `max_risk`, over the days
-- from its first case to its last, strays aside.
with releases_traffic as (
    select
        release,
        sum(cases) as cases,
        coalesce(max(day) filter (not is_stray) - min(day) filter (not is_stray) + 1, count(distinct day)) as days
    from (select *, day in (select day from stray_days) as is_stray from confidence_days)
    group by release
),

thresholds as (
    select distinct release, cutoff as threshold
    from confidence_steps
    where cutoff is not null
),

above as (
    select
        release,
        threshold,
        sum(cases)::bigint as accepted,
        sum(sampled)::bigint as sampled,
        if(sum(unsampled) = 0, error_share(merged(confidence_steps), any_value(desk)), null) as wrong
    from thresholds
    join confidence_steps using (release)
    cross join review_reliability as desk
    where cutoff >= threshold
    group by release, threshold
),

work as (
    select
        *,
        accepted * getvariable('audit_rate') as audits,
        cases - accepted + audits as first_reviews,
        first_reviews * getvariable('second_review_rate') + audits * getvariable('max_risk') as second_reviews
    from above
    join releases_traffic using (release)
)

select
    release,
    threshold,
    cases::bigint as cases,
    accepted,
    accepted / cases as coverage,
    sampled,
    wrong.value as risk,
    wrong.low as risk_low,
    wrong.high as risk_high,
    (first_reviews + if(getvariable('confirm'), second_reviews, 0)) / getvariable('cases_per_reviewer_hour') / days
        as desk_hours_per_day
from work
