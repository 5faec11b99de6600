-- One row per case that a policy has been applied to. A decision in the log overrides the policy's, and keeps
-- the release that the log names.
select
    * exclude (logged_release) replace (
        coalesce(logged_decision, decision) as decision, if(logged_decision is null, reason, 'logged') as reason
    ),
    logged_confidence is not null and ({selection_score} or logged_confidence not between 0 and {max_probability})
        as selection_score,
    if(logged_decision is null, $release, logged_release) as release,
    $decided_at as decided_at
from {cases}
