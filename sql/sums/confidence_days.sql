-- One row per day, release, decision and confidence bin. Bins are hundredths, thousandths from 0.99 up, or two
-- significant digits of a selection score. `cutoff` is a bin's lower edge, and NULL where no threshold would accept.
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
    unnest(evidence(model_weight, is_error, status, receipt))
from stepped
group by day, release, is_accepted, cutoff
