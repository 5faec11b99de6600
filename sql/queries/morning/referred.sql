-- One row per day of the last four weeks: the outcomes of its referred cases. Fallbacks always count as `unsettled`.
select
    day,
    sum(referred) as referred,
    sum(model_wrong) as model_wrong,
    sum(model_right) as model_right,
    sum(referred - model_wrong - model_right) as unsettled,
    sum(pending) as pending,
    sum(reviewer_checked) as reviewer_checked,
    sum(reviewer_wrong) as reviewer_wrong
from rejected_outcomes
where day between getvariable('last') - 27 and getvariable('last')
group by day
order by day
