-- One row per day, decider, decision and true class: the sums behind recall. Cases outside the sample have no class.
-- The model is measured on the cases that it could score, and the service on all.
with judged as (
    select
        day, 'model' as decider, is_accepted, on_sampled_day, status, receipt, true_class, cases, is_error as wrong,
        if(true_class is null, 0, model_weight) as weight
    from case_groups
    where predicted_class is not null
    union all
    select
        day, 'service' as decider, is_accepted, on_sampled_day, status, receipt, true_class, cases,
        if(is_accepted, is_error, review_class != true_class) as wrong,
        case when true_class is null then 0 when is_accepted then weight else (review_class is not null)::int end as weight
    from case_groups
)

select
    day,
    decider,
    is_accepted,
    if(judged.weight > 0, true_class, null) as class,
    sum(cases)::bigint as cases,
    sum(if(if(is_accepted, on_sampled_day, judged.weight > 0), cases, 0))::bigint as represented,
    unnest(evidence(judged.weight, wrong, status, receipt, cases := judged.cases))
from judged
group by day, decider, is_accepted, class
