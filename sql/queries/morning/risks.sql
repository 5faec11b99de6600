-- One row per device, per predicted class, and overall, for the risk window. Those proven over the target come first.
select *, accepted / nullif(max(accepted) over (), 0) as share
from risk_between(getvariable('since'), getvariable('last'))
where '(all)' in (device, predicted_class) and predicted_class is not null
order by (risk_low > getvariable('max_risk')) is true desc, accepted desc, device, predicted_class
