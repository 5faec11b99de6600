-- One row per touched day and device with accepted cases: how its labelled ones were sampled.
-- A day is whole only if all of its accepted cases are labelled: one complete small group is luck, not a census.
-- Outcomes of source 'audit' answer our audits, unless some lie outside our draw: then they are the user's own audit.
with counts as (
    select
        day,
        device,
        count(*) as accepted,
        count(is_error) filter (labelled_unprompted) as unprompted,
        count(is_error) filter (audit_outcome_at is not null) as with_audit_outcome,
        bool_or(audit_outcome_at is not null and (not audited or own_audit_probability is not null)) as outside_draw,
        bool_or(audit_probability is not null) as had_a_chance,
        sum(1 / audit_probability) filter (audited) as drawn,
        sum(1 / audit_probability) filter (audited and reviewers > 0) as reviewed,
        sum(1 / audit_probability) filter (audited and (reviewers > 0 or audit_outcome_at is not null)) as answered
    from cases
    where decision = 'accept'
    group by day, device
),

days as (
    select
        day,
        bool_and(unprompted = accepted) as whole,
        bool_or(outside_draw) as own_audit,
        -- The answered audits stand in for the open ones, or a half-answered day would count half beside a whole day.
        -- The limit keeps a day's first few answers from outweighing every other day.
        case
            when if(own_audit, sum(reviewed), sum(answered)) > 0
            then least(sum(drawn) / if(own_audit, sum(reviewed), sum(answered)), 4)
        end as stand_in
    from counts
    group by day
)

select
    day,
    device,
    whole,
    own_audit,
    stand_in,
    with_audit_outcome / accepted as own_share,
    (stand_in is not null and had_a_chance)::int + (own_audit and with_audit_outcome > 0)::int as samples
from counts
join days using (day)
