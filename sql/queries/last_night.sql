-- One row: the figures of one day, with the desk as it stood in that day's last hour.
select
    day, day <= getvariable('yesterday') as complete, days.cases, days.accepted, referred, fallbacks, days.coverage,
    basis, risk, risk_low, risk_high, sampled, disputed, audits_open, backlog, open_cases
from daily_coverage as days, risk_between(getvariable('day'), getvariable('day')),
    (select backlog, open_cases from hourly_queue where day = getvariable('day') order by hour desc limit 1)
where day = getvariable('day') and device = '(all)' and predicted_class = '(all)'
