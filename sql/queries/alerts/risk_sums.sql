-- One row per judged day, device and risk window. It has the days that no shorter window holds.
select day, device, size, coalesce(columns(* exclude (day, device, size, since)), 0)::double
from risk_windows
