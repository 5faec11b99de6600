-- One row per period, for the randomised experiment and for observational data. Only the experiment shows causation.
with arms as (
    select
        period,
        randomised,
        sum(if(shown, anchoring_days.cases, 0))::bigint as shown_cases,
        sum(if(shown, 0, anchoring_days.cases))::bigint as hidden_cases,
        sum(not_as_drawn)::bigint as not_as_drawn,
        share_of(sum(if(shown, agreed, 0)), sum(if(shown, anchoring_days.cases, 0))) as when_shown,
        share_of(sum(if(shown, 0, agreed)), sum(if(shown, 0, anchoring_days.cases))) as when_hidden
    from anchoring_days
    join periods using (day)
    group by period, randomised
)

select
    period,
    randomised,
    shown_cases as shown,
    hidden_cases as hidden,
    not_as_drawn,
    when_shown.value as agreement_shown,
    when_hidden.value as agreement_hidden,
    gap(when_shown, when_hidden).value as difference,
    gap(when_shown, when_hidden).low as difference_low,
    gap(when_shown, when_hidden).high as difference_high
from arms
