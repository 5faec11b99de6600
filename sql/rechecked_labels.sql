-- One row per labelled case with a verdict. As for any case, the latest adjudication that gives a class decides.
select case_id, population, label, observed_at as adjudicated_at, batch
from recheck_outcomes
qualify row_number() over (partition by case_id order by label is null, observed_at desc, sequence desc, line desc) = 1
