-- One row per case that a policy has been applied to. A decision in the log overrides the policy's.
select
    * replace (coalesce(logged_decision, decision) as decision, if(logged_decision is null, reason, 'logged') as reason),
    logged_confidence is not null and ({selection_score} or logged_confidence not between 0 and {max_probability})
        as selection_score,
    $release as release,
    $decided_at as decided_at
from {cases}
