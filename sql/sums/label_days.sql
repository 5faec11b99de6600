-- One row per day of receipt, device, day on which labels became known, and chance of audit: what changed then in the
-- labels of accepted cases. Summed up to a day, the columns give what was known by its end, so some can be negative.
-- `checks`, `errors` and `complaints` count only a case's first word. A label beside a case is known on the case's day.
with dated as (
    select
        case_id, day, device, predicted_class, audited, logged_label,
        if(audited, audit_probability, own_audit_probability) as chance,
        [struct_insert(one, known_on := greatest(day, one.finished_at::date)) for one in coalesce(reviews, [])] as said,
        [struct_insert(one, known_on := greatest(day, one.observed_at::date)) for one in coalesce(outcome_labels, [])]
            as told,
        [one.known_on for one in said] || [one.known_on for one in told] || [if(logged_label is null, null, day)] as days
    from cases
    where decision = 'accept' and (reviewers > 0 or outcome_labels is not null)
),

known as (
    select
        * exclude (said, told),
        [one for one in said if one.known_on <= moment] as answers,
        [one for one in told if one.known_on <= moment] as verdicts
    from (select * exclude (days), unnest(list_distinct(days)) as moment from dated)
),

voted as (
    select
        *,
        [one.label for one, place in answers if one.reviewer not in [later.reviewer for later in answers[place + 1:]]]
            as votes,
        [one.source for one in verdicts] as sources,
        coalesce(verdicts[-1].label, logged_label) as verdict
    from known
),

tallied as (
    select *, list_reverse_sort(map_values(list_histogram(votes))) as tally
    from voted
),

states as (
    select
        case_id, day, device, chance,
        moment as known_on,
        len(votes) > 0 or logged_label is not null or list_bool_or([one != 'complaint' for one in sources]) is true
            as is_labelled,
        audited and len(votes) > 0 or 'audit' in sources as is_sampled,
        coalesce(verdict != predicted_class, len([one for one in votes if one = predicted_class]) < tally[1]) as is_wrong,
        audited and verdict is null and (tally[1] = tally[2] or len(votes) = 1 and getvariable('confirm')) is true
            as is_disputed
    from tallied
),

levels as (
    select
        day, device, known_on, chance, is_labelled, is_wrong,
        {
            'labelled': is_labelled::int,
            'wrong': (is_wrong and not is_disputed)::int,
            'sampled': is_sampled::int,
            'sampled_wrong': (is_sampled and is_wrong and not is_disputed)::int,
            'disputed': is_disputed::int
        } as after,
        lag(after) over (partition by case_id order by known_on) as before
    from states
),

changes as (
    select
        day, device, known_on, chance,
        before is null and is_labelled as checks,
        before is null and is_labelled and is_wrong as errors,
        before is null and not is_labelled and is_wrong as complaints,
        after.labelled - coalesce(before.labelled, 0) as labelled,
        after.wrong - coalesce(before.wrong, 0) as wrong,
        after.sampled - coalesce(before.sampled, 0) as sampled,
        after.sampled_wrong - coalesce(before.sampled_wrong, 0) as sampled_wrong,
        after.disputed - coalesce(before.disputed, 0) as disputed
    from levels
    union all
    select day, device, day, null, true, is_error, false, 1, is_error::int, 0, 0, 0
    from cases
    where decision = 'accept' and logged_label is not null and reviewers = 0 and outcome_labels is null
)

select day, device, known_on, chance, coalesce(sum(columns(* exclude (day, device, known_on, chance))::int), 0)::bigint
from changes
group by day, device, known_on, chance
