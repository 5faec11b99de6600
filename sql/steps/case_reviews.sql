-- One row per reviewed case. Each reviewer's last answer is a vote, and a tie goes to the earliest of them.
with answers as (
    select
        case_id,
        arg_max(label, finished_at) as label,
        max(finished_at) as answered_at,
        min(finished_at) as first_answered_at
    from reviews
    group by case_id, reviewer
),

votes as (
    select
        case_id,
        label,
        count(*) as votes,
        min(answered_at) as earliest_vote_at,
        min(first_answered_at) as first_reviewed_at,
        max(answered_at) as last_reviewed_at
    from answers
    group by case_id, label
)

select
    case_id,
    sum(votes)::bigint as reviewers,
    arg_min(label, (-votes, earliest_vote_at, label)) as review_class,
    min(first_reviewed_at) as first_reviewed_at,
    max(last_reviewed_at) as last_reviewed_at
from votes
group by case_id
