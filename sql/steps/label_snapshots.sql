-- For each day on which any label of a touched day changed, all of that day's labels as they then stood.
-- An outcome of source 'audit' is from the user's own audit if it states a probability, or if its day has such outcomes
-- outside our sample. Otherwise it answers our audit.
with changes as (
    select distinct day, known_on from label_history
),

snapshots as (
    select changes.known_on, history.* exclude (known_on, known_until, is_first_label, review_verdict, is_checked)
    from label_history as history
    join changes on changes.day = history.day and changes.known_on >= history.known_on and changes.known_on < known_until
)

select
    *,
    has_audit_outcome and (
        own_audit_probability is not null
        or bool_or(has_audit_outcome and not audited and own_audit_probability is null) over (partition by day, known_on)
    ) as is_own_audit
from snapshots
