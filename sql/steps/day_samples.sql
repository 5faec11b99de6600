-- One row per touched day and day on which its labels changed: how its accepted cases had been sampled by then.
-- A day is `whole` only if all of its accepted cases are labelled: one complete small group is luck, not a census.
with traffic as (
    select day, count(*) as accepted, sum(1 / audit_probability) filter (audited) as drawn
    from rebuilt_cases
    where decision = 'accept'
    group by day
),

labels as (
    select
        day,
        known_on,
        sum(cases) filter (labelled_unprompted) as labelled,
        sum(cases / audit_probability) filter (audited and not is_own_audit and (is_audit_reviewed or has_audit_outcome))
            as answered,
        coalesce(sum(cases / audit_probability) filter (audited and is_own_audit), 0) as taken_by_own_audit,
        sum(cases / own_audit_probability) as own_weight
    from label_snapshots
    group by day, known_on
)

select
    day,
    known_on,
    known_on = max(known_on) over (partition by day) as is_latest,
    accepted,
    coalesce(labelled = accepted, false) as whole,
    -- Non-response adjustment: without it, a half-answered day would count half beside a whole day.
    -- The floor keeps a day's first few answers from outweighing every other day.
    if(answered > 0, greatest(round(answered / (drawn - taken_by_own_audit), 12), 0.25), 0) as response_rate,
    -- Stated probabilities that make a sample stand for over twice its day are too low, and are scaled up to fit it.
    if(own_weight > 2 * accepted, own_weight / accepted, 1) as own_scale
from labels
join traffic using (day)
