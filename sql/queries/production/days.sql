-- One row per day with cases: whether any of them is in the production sample, and which releases decided them.
select day, sum(sampled) > 0 as is_sampled, list(distinct release) as releases
from confidence_days
group by day
order by day
