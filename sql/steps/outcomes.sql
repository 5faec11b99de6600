-- One row per outcome that stands, of the cases that this run touches. A label beside a case stays with the case.
from lake_outcomes anti join repeated_outcomes using (case_id) anti join invalid_outcomes using (sequence, line)
union all by name
select * exclude (place, conflicts) from repeated_outcomes where place = 1
