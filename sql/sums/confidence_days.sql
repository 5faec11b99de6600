-- One row per day, release, decision and confidence bin: see `cutoff` in `case_groups`.
select
    day,
    coalesce(release, '(logged)') as release,
    is_accepted,
    cutoff,
    sum(cases)::bigint as cases,
    bool_or(selection_score) as selection_score,
    round(sum(confidence_weight), 9) as confidence_weight,
    unnest(evidence(model_weight, is_error, status, receipt, cases := case_groups.cases))
from case_groups
group by day, release, is_accepted, cutoff
