-- One row per device and predicted class from first_day to last_day, with '(all)' for the totals over either or both.
with counts as (
    select
        case when grouping(device) = 1 then '(all)' else device end as device,
        case when grouping(predicted_class) = 1 then '(all)' else predicted_class end as predicted_class,
        coalesce(sum(cases), 0)::bigint as cases,
        coalesce(sum(accepted), 0)::bigint as accepted,
        coalesce(sum(labelled), 0)::bigint as labelled,
        coalesce(sum(errors), 0)::bigint as errors,
        coalesce(sum(disputed), 0)::bigint as disputed,
        coalesce(sum(audits_open), 0)::bigint as audits_open,
        coalesce(sum(unadjudicated), 0)::bigint as unadjudicated,
        coalesce(sum(cannot_judge), 0)::bigint as cannot_judge,
        sum(certain_errors) as certain_errors,
        sum(on_whole_days) as on_whole_days,
        sum(represented * accepted) / sum(accepted) as represented,
        merged(selective_risk) as sums,
        case
            when bool_and(accepted = 0 or expected_risk is not null) then sum(expected_risk * accepted) / sum(accepted)
        end as expected_risk
    from selective_risk
    where day between first_day::date and last_day::date
    group by cube (device, predicted_class)
),

estimates as (
    select counts.*, risk_of(counts, desk) as estimate
    from counts cross join review_reliability as desk
)

select
    device,
    predicted_class,
    cases,
    accepted,
    labelled,
    errors,
    sums.sampled,
    disputed,
    audits_open,
    represented,
    estimate.*,
    expected_risk,
    accepted / nullif(cases, 0) as coverage,
    unadjudicated,
    cannot_judge
from estimates
order by device, predicted_class
