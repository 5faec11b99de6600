-- One row per refused file, then per recent batch up to the report's run, with the reasons for its quarantined rows.
with shown as (
    select batches.*
    from batches
    left join runs using (run)
    where if(batches.status = 'refused', getvariable('is_latest'), as_of::date <= getvariable('morning'))
    order by batches.status != 'refused', stored_at desc, file
    limit getvariable('rows')
),

reasons as (
    select batch, list({'reason': reason, 'rows': bad} order by bad desc, reason) as reasons
    from (select batch, reason, count(*) as bad from quarantine semi join shown using (batch) group by all)
    group by batch
)

select shown.* exclude (stored_at), coalesce(reasons, []) as reasons
from shown
left join reasons using (batch)
order by status != 'refused', stored_at desc, file
