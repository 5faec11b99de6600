-- One row: how a file's cases are decided. A case that the file repeats counts once, by its first line.
select
    count(*) as cases,
    count(*) filter (decision = 'accept') as accepted,
    count(*) filter (confidence is null and logged_decision is null) as fallbacks,
    count(logged_decision) as logged_decisions,
    accepted / nullif(cases, 0) as coverage
from (from {cases} qualify line = min(line) over (partition by case_id))
