-- One row per review of the changed cases, after deduplication and corrections.
from lake_reviews anti join repeated_reviews using (case_id)
union all by name
select * exclude (place, conflicts) from repeated_reviews where place = 1
