-- How many referrals left the worklist with no review. Only the day on which they expire is read case by case.
select (select coalesce(sum(pending), 0) from rejected_outcomes where day < $oldest::date) + count(*)
from cases_since($oldest)
where day = $oldest::date and received_at < $oldest and decision = 'review' and reviewers = 0
