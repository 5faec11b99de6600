-- One row per lake row whose key was stored earlier: a duplicate, or a conflict.
with copies as (
    from repeated_cases
    union all by name
    from repeated_reviews
    union all by name
    from repeated_outcomes
)

select batch, sequence, line, origin, origin_line, case_id, raw, conflicts
from copies
where place > 1
