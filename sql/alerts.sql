-- One row per incident. `reviewdesk.alerts` judges the days in order, as baselines leave out days of incidents.
select alert_id, kind, device, opened_on, resolved_on, severity, message, cause, query, accepted
from judged_alerts
