-- One row per reviewed case. Each reviewer's last answer is a vote, and a tie goes to the earliest of them.
with answers as (
    select case_id, arg_max(label, finished_at) as label, max(finished_at) as answered_at
    from reviews
    group by case_id, reviewer
),

votes as (
    select case_id, label, count(*) as votes, min(answered_at) as earliest_vote_at
    from answers
    group by case_id, label
),

verdicts as (
    select
        case_id,
        sum(votes)::bigint as reviewers,
        arg_min(label, (-votes, earliest_vote_at, label)) as review_class,
        coalesce(max(votes, 2)[2] = max(votes), false) as tied
    from votes
    group by case_id
),

histories as (
    select
        case_id,
        min(finished_at) as first_reviewed_at,
        list_sort(list(struct_pack(finished_at, reviewer, label, started_at, prediction_shown))) as reviews
    from reviews
    group by case_id
)

from verdicts join histories using (case_id)
