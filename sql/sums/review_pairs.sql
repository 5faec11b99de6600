-- One row per day of receipt, scope, pair of reviewers and pair of labels.
-- Scope 'random' has only the first two reviewers of cases sampled for a second review, since a third sees only disputes.
with votes as (
    select
        day, case_id, second_review, reviewer,
        arg_max(coalesce(label, '(cannot judge)'), finished_at) as label,
        min(finished_at) as first_at
    from reviews
    group by all
),

placed as (
    select
        *,
        count(*) over (partition by case_id) as reviewers,
        row_number() over (partition by case_id order by first_at, reviewer) as place
    from votes
),

scoped as (
    select 'all' as scope, * from placed where reviewers > 1
    union all
    select 'random' as scope, * replace (2 as reviewers) from placed where reviewers > 1 and second_review and place <= 2
)

select
    day,
    scope,
    this.reviewer as reviewer_a,
    that.reviewer as reviewer_b,
    this.label as label_a,
    that.label as label_b,
    count(*) as pairs,
    round(sum(1 / (this.reviewers - 1)), 9) as coincidences,
    round(sum(2 / (this.reviewers * (this.reviewers - 1))), 9) as cases
from scoped as this
join scoped as that using (day, scope, case_id)
where this.reviewer < that.reviewer
group by all
