-- One row per adjudication of a labelled case that a build had sent to the queue, for the cases that this run touches.
-- It must have been stored after the request, so a later request never changes a row that is already built.
with requested as (
    select case_id, min(population) as population, min(batches_before) as batches_before
    from lake_rechecks
    group by case_id
)

select outcomes.*, requested.population
from outcomes
join requested using (case_id)
where source = 'adjudication' and sequence > batches_before
