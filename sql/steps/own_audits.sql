-- One row per touched day, day on which its labels changed, and device that the user's own audit had reached by then.
-- `own_rate` is the chance of that audit for a case that states none: the harmonic mean of the stated chances, which
-- estimates their mean over all cases, or else the share of the device's accepted cases that were audited.
with audits as (
    select
        day,
        known_on,
        device,
        sum(cases) as audits,
        if(bool_and(own_audit_probability is not null), sum(cases) / sum(cases / own_audit_probability), null) as stated
    from label_snapshots
    where is_own_audit
    group by all
)

select day, known_on, device, coalesce(stated, audits / accepted) as own_rate
from audits
join daily_devices using (day, device)
