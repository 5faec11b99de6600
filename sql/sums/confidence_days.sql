-- One row per day, release, decision and step of confidence: hundredths, and thousandths from 0.99 up; for a selection
-- score, two significant digits. `cutoff` is the step's lower edge, and NULL for cases that no threshold would accept.
with stepped as (
    select
        *,
        case
            when not selection_score then if(confidence >= 0.99, 1000, 100)
            when abs(confidence) < 1e-300 then 1  -- here and below -1e300, the arithmetic would overflow
            else 10 ^ (1 - floor(log10(abs(confidence))))
        end as steps,
        case
            when reason = 'always_review' then null
            when confidence < -1e300 then confidence
            else floor(confidence * steps + 1e-10) / steps
        end as cutoff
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
