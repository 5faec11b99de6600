-- One row per period and reviewer, with '(all)' for the desk. Errors are measured only on cases that have an outcome.
with totals as (
    select
        period,
        if(grouping(reviewer) = 1, '(all)', reviewer) as reviewer,
        sum(columns('^(reviews|before_arrival|timed|adjudicated.*|checked.*|cannot_judge)$'))::bigint,
        mean_of(sum(seconds), sum(seconds_squared), sum(timed)) as handling
    from reviewer_days
    join periods using (day)
    group by period, rollup (reviewer)
),

shares as (
    select
        *,
        share_of(adjudicated_wrong, adjudicated) as by_adjudication,
        share_of(checked_wrong, checked) as by_outcome
    from totals
)

select
    period,
    reviewer,
    reviews,
    before_arrival,
    timed,
    handling.value as seconds,
    if(handling.low < 0, 0, handling.low) as seconds_low,
    handling.high as seconds_high,
    adjudicated,
    by_adjudication.value as adjudicated_error,
    by_adjudication.low as adjudicated_error_low,
    by_adjudication.high as adjudicated_error_high,
    checked,
    by_outcome.value as outcome_error,
    by_outcome.low as outcome_error_low,
    by_outcome.high as outcome_error_high,
    cannot_judge
from shares
