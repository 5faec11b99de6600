-- One row per decided case, after the holds in force. A logged decision, a fallback and `always_review` stand.
-- The lake's reason 'withheld' records that the release would have accepted the case. `cases` shows it as 'hold'.
with matched as (
    select
        *,
        reason in ('confident', 'low_confidence') and list_bool_or([
            is_covered(hold, coalesce(getvariable('device_names')[device], device), slices) for hold in getvariable('holds')
        ]) as is_held
    from {cases}
)

select * exclude (is_held) replace (
    if(is_held, 'review', decision) as decision,
    case when not is_held then reason when reason = 'confident' then 'withheld' else 'hold' end as reason
)
from matched
