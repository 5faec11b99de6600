-- One row per incident. The judging is in `reviewdesk.alerts`, since each day's baseline depends on earlier incidents.
select alert_id, kind, device, opened_on, resolved_on, severity, message, cause, query, accepted
from judged_alerts
