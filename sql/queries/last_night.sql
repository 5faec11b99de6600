-- One row: the figures of one day, with the desk as it stood in that day's last hour.
-- `service_error` has the day's row of `risk_between`, which takes ten times as long to plan.
with sample as (
    select sum(columns(['sampled', 'disputed', 'audits_open']))::bigint
    from selective_risk
    where day = getvariable('day')
)

select
    day, day <= getvariable('yesterday') as complete, days.cases, accepted, referred, fallbacks, days.coverage,
    basis, risk, risk_low, risk_high, sampled, disputed, audits_open, backlog, open_cases
from daily_coverage as days
join service_error using (day)
cross join sample
cross join (select backlog, open_cases from hourly_queue where day = getvariable('day') order by hour desc limit 1)
where day = getvariable('day')
