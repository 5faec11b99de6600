-- One row per local day and device that had a case on it.
select
    day,
    device,
    count(*) as cases,
    count(*) / sum(count(*)) over (partition by day) as share,
    count(*) filter (decision = 'accept') as accepted,
    accepted / count(*) as coverage,
    count(*) filter (list_contains(getvariable('fallbacks'), reason)) as fallbacks,
    count(holds) filter (decision = 'review') as withheld,
    count(holds) filter (decision = 'accept') as recalled,
    string_agg(distinct release, ' ' order by release) as releases
from rebuilt_cases
group by day, device
