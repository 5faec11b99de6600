-- One row per incident. The judging is in `reviewdesk.alerts`, since each day's baseline depends on earlier incidents.
select
    alert_id, kind, device, opened_on, resolved_on, severity, message, cause, query, accepted,
    headline, why, began_on, slice, slice_value, photo_property, photo_before, photo_after, follows
from judged_alerts
