-- The first day of the verdict's risk window, which ends on `$last`: 14 days, or as many more as hold `$enough` audits.
-- It is chosen by their number alone, since trying windows until one passes would pass too often.
-- It starts no earlier than `$earliest`, nor than the last 14 days of an incident of risk, or of an open one of errors.
with limits as (
    select greatest($earliest, max(least(resolved_on, $last)) - 13) as earliest
    from alerts
    where opened_on <= $last
        and (kind = 'risk_above_target' or kind = 'confident_errors' and coalesce(resolved_on > $last, true))
),

sizes as (
    select day, (sum(sum(weight)) over onwards) ^ 2 / nullif(sum(sum(weight_squared)) over onwards, 0) as effective_size
    from selective_risk
    where day between $earliest and $last
    group by day
    window onwards as (order by day desc)
)

select greatest(earliest, least(coalesce((select max(day) from sizes where effective_size >= $enough), earliest), $last - 13))
from limits
