-- One row per result of the cases of the last four weeks, the commonest first. NULL is for those with none yet.
select
    result,
    coalesce(sum(cases) filter (decision = 'review'), 0) as referred,
    coalesce(sum(cases) filter (decision = 'accept'), 0) as accepted
from outcome_results
where day between getvariable('last') - 27 and getvariable('last')
group by result
order by result is null, sum(cases) desc, result
