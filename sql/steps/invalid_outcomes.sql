-- One row per stored outcome that parsing would now quarantine. Format version 1 took any audit probability above 0.
select batch, sequence, line, 'invalid_audit_probability' as reason, 'audit_probability' as column_name
from lake_outcomes
where not is_audit_probability(audit_probability)
