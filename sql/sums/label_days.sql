-- One row per day of receipt, device, day on which labels became known, and chance of audit: what changed then in the
-- labels of accepted cases. Summed up to a day, the columns give what was known by its end, so some can be negative.
-- `checks`, `errors` and `complaints` count only a case's first word. A label beside a case is known on the case's day.
-- Most cases have one label, and `cases` has its verdict. For the others, it is reached again as each day adds one.
with labelled as not materialized (
    select
        *,
        if(audited, audit_probability, own_audit_probability) as chance,
        coalesce(len(reviews), 0) + coalesce(len(outcome_labels), 0) + (logged_label is not null)::int as labels
    from cases
    where decision = 'accept' and true_class is not null
),

dated as (
    select
        case_id, day, device, predicted_class, audited, logged_label, chance,
        [struct_insert(one, known_on := greatest(day, one.finished_at::date)) for one in coalesce(reviews, [])] as said,
        [struct_insert(one, known_on := greatest(day, one.observed_at::date)) for one in coalesce(outcome_labels, [])]
            as told
    from labelled
    where labels > 1
),

moments as (
    select
        *,
        unnest(list_distinct(
            [one.known_on for one in said] || [one.known_on for one in told] || [if(logged_label is null, null, day)]
        )) as known_on
    from dated
),

known as (
    select
        *,
        [one for one in said if one.known_on <= moments.known_on] as answers,
        [one for one in told if one.known_on <= moments.known_on] as verdicts
    from moments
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
        day, device, chance, known_on,
        {
            'labelled': len(votes) > 0 or logged_label is not null
                or len([1 for one in sources if one != 'complaint']) > 0,
            'sampled': audited and len(votes) > 0 or 'audit' in sources,
            'wrong':
                coalesce(verdict != predicted_class, len([1 for one in votes if one = predicted_class]) < tally[1]),
            'disputed':
                (audited and verdict is null and (tally[1] = tally[2] or len(votes) = 1 and votes[1] != predicted_class
                    and getvariable('confirm'))) is true
        } as after,
        lag(after) over (partition by case_id order by known_on) as before
    from tallied
    union all
    select
        day, device, chance,
        greatest(day, coalesce(first_reviewed_at, outcome_labels[1].observed_at)::date),
        {
            'labelled': labelled_unprompted,
            'sampled': audited and reviewers > 0 or audit_outcome_at is not null,
            'wrong': is_error,
            'disputed': disputed
        },
        null
    from labelled
    where labels = 1
)

select
    day,
    device,
    known_on,
    chance,
    count(*) filter (before is null and after.labelled) as checks,
    count(*) filter (before is null and after.labelled and after.wrong) as errors,
    count(*) filter (before is null and not after.labelled and after.wrong) as complaints,
    count(*) filter (after.labelled) - count(*) filter (before.labelled) as labelled,
    count(*) filter (after.sampled) - count(*) filter (before.sampled) as sampled,
    count(*) filter (after.disputed) - count(*) filter (before.disputed) as disputed,
    count(*) filter (after.wrong and not after.disputed)
        - count(*) filter (before.wrong and not before.disputed) as wrong,
    count(*) filter (after.sampled and after.wrong and not after.disputed)
        - count(*) filter (before.sampled and before.wrong and not before.disputed) as sampled_wrong
from states
group by day, device, known_on, chance
