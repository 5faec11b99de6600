-- One row per hold of `$hold_ids` that has sent cases to the desk: how many, and what their labels show.
-- Its withheld cases are all reviewed, so they are a census of what the release would have accepted. The risk is that of
-- the last `$days` days that have any, under their latest release, so that a repair shows.
with held as (
    select
        unnest(holds) as hold_id, day, decision, release, decided_at, coalesce(receipt_id, case_id) as receipt_id,
        reviewers, is_error, disputed, label_status(cases) as status, reviewers > 0 or outcome_class is not null as answered
    from cases
    where day >= (select min(day) from daily_devices where withheld + recalled > 0) and holds is not null
),

counts as (
    select
        hold_id,
        count(*) filter (decision = 'review') as withheld,
        count(*) filter (decision = 'accept') as recalled,
        count(*) filter (decision = 'accept' and not answered) as recalled_open,
        count(*) filter (decision = 'accept' and is_error and not disputed) as recalled_errors,
        max(day) filter (decision = 'review' and reviewers > 0) as last_day,
        arg_max(release, decided_at) filter (decision = 'review') as release
    from held
    where list_contains($hold_ids, hold_id)
    group by hold_id
),

reviewed as (
    select
        hold_id, is_error, status,
        {'weight': count(*) over receipt, 'errors': sum((is_error or status = 'unsettled')::int) over receipt} as receipt
    from held
    join counts using (hold_id, release)
    where decision = 'review' and reviewers > 0 and day > last_day - $days::int
    window receipt as (partition by hold_id, receipt_id)
),

sums as (
    select hold_id, evidence(1.0, is_error, status, receipt) as sums from reviewed group by hold_id
),

estimates as (
    select hold_id, sums.sampled as reviewed, error_share(sums, desk) as risk from sums, review_reliability as desk
)

select
    hold_id, withheld, recalled, recalled_open, recalled_errors, coalesce(reviewed, 0) as reviewed,
    risk.value as risk, risk.low as risk_low, risk.high as risk_high
from counts
left join estimates using (hold_id)
