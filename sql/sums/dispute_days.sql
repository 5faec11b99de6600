-- One row per day of receipt and day on which its labels changed: the change in how reviewers had judged its accepted
-- cases, and in what an adjudication or another outcome made of that. Complaints are no check: they only ever uphold.
with changes as (
    select * exclude (cases), cases as change from label_history
    union all
    select * exclude (cases) replace (known_until as known_on), -cases from label_history where isfinite(known_until)
)

select
    day,
    known_on,
    sum(change)::bigint as reviewed,
    sum(if(review_verdict = 'split', change, 0))::bigint as splits,
    sum(if(review_verdict = 'error', change, 0))::bigint as errors,
    sum(if(review_verdict = 'error' and is_checked, change, 0))::bigint as errors_checked,
    sum(if(review_verdict = 'error' and is_checked and is_error, change, 0))::bigint as errors_upheld,
    -- A tie counts as checked. Errors are confirmed sooner than ties are broken, so waiting would bias the rate.
    sum(if(review_verdict in ('error', 'split') or review_verdict = 'contradicted' and is_checked, change, 0))::bigint
        as disputes_checked,
    sum(if(review_verdict != 'right' and is_checked and is_error, change, 0))::bigint as disputes_upheld
from changes
where review_verdict is not null
group by day, known_on
