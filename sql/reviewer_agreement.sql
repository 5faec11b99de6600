-- One row per period, scope and pair of reviewers who saw the same cases; ('(all)', '(all)') is the whole desk.
-- For the desk, each pair of a case with m reviewers has weight 1 / (m - 1), as in Krippendorff's coincidence matrix.
with cells as (
    select period, scope, reviewer_a, reviewer_b, label_a, label_b, pairs, pairs as weight, pairs as cases
    from review_pairs join periods using (day)
    union all
    select period, scope, '(all)', '(all)', label_a, label_b, pairs, coincidences, review_pairs.cases
    from review_pairs join periods using (day)
),

observed as (
    select
        period, scope, reviewer_a, reviewer_b,
        round(sum(cases))::bigint as cases,
        sum(pairs)::bigint as pairs,
        sum(if(label_a = label_b, pairs, 0)) / sum(pairs) as agreement,
        sum(weight) as total,
        sum(if(label_a != label_b, weight, 0)) / sum(weight) as disagreement
    from cells
    group by all
),

margins as (
    select
        period, scope, reviewer_a, reviewer_b, label,
        sum(if(side = 'label_a', weight, 0)) as by_a,
        sum(if(side = 'label_b', weight, 0)) as by_b
    from cells unpivot (label for side in (label_a, label_b))
    group by all
),

chance as (
    select
        period, scope, reviewer_a, reviewer_b,
        count(*) as labels,
        sum(by_a * by_b) as products,
        sum((by_a + by_b) ^ 2) as squares
    from margins
    group by all
),

intervals as (
    select *, share_of(agreement * cases, cases) as agreed
    from observed
    join chance using (period, scope, reviewer_a, reviewer_b)
)

select
    period,
    scope,
    reviewer_a,
    reviewer_b,
    cases,
    pairs,
    agreement,
    agreed.low as agreement_low,
    agreed.high as agreement_high,
    if(labels > 1 and reviewer_a != reviewer_b, 1 - disagreement / (1 - products / total ^ 2), null) as kappa,
    if(labels > 1, 1 - disagreement * 2 * total * (2 * total - 1) / (4 * total ^ 2 - squares), null) as alpha
from intervals
