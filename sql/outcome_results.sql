-- One row per local day, device, decision and latest result. Cases with no result yet are in a row where it is NULL.
select
    day,
    device,
    decision,
    result,
    count(*) as cases,
    count(*) / sum(count(*)) over (partition by day, device, decision) as share
from rebuilt_cases
group by day, device, decision, result
