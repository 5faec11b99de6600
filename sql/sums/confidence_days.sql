-- One row per day, release, decision and step of confidence: hundredths, and thousandths from 0.99 up; for a selection
-- score, two significant digits. `cutoff` is the step's lower edge, and NULL for cases that no threshold would accept.
with stepped as (
    select
        *,
        case
            when not selection_score then if(confidence >= 0.99, 1000, 100)
            when confidence = 0 then 1
            else 10 ^ (1 - floor(log10(abs(confidence))))
        end as steps,
        if(reason != 'always_review', floor(confidence * steps + 1e-10) / steps, null) as cutoff
    from weighted_cases
)

select
    day,
    coalesce(release, '(logged)') as release,
    is_accepted,
    cutoff,
    count(*) as cases,
    bool_or(selection_score) as selection_score,
    round(sum(confidence * model_weight), 9) as confidence_weight,
    unnest(evidence(model_weight, is_error, disputed))
from stepped
group by day, release, is_accepted, cutoff
