-- One row per incident that was open at the day's end, or resolved in the two weeks before; the most severe first.
-- A failed run is dated one day after the day that it should have reported on.
with dated as (
    select *, getvariable('day') + (kind = 'run_failed')::int as seen_on
    from alerts
)

select
    * exclude (message, cause, seen_on),
    coalesce(resolved_on > seen_on, true) as is_open,
    trim(cause[length(headline) + 1:]) as detail
from dated
where opened_on <= seen_on and (is_open or resolved_on > seen_on - 14)
order by list_position(['critical', 'warning', 'info'], severity), opened_on, kind, device
