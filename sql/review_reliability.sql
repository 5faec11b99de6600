-- One row: the rates at which `risk` allows for reviewers' mistakes. The measured miss rate waits for 20 known errors.
with misses as (
    select
        coalesce(sum(known_errors), 0)::bigint as known_errors,
        if(sum(known_errors) >= 20, share_of(sum(missed), sum(known_errors)), null) as measured
    from miss_days
)

select
    'all' as period,
    review_rates.* exclude (known_on),
    known_errors,
    measured.value as measured_miss_rate,
    measured.low as measured_miss_rate_low,
    measured.high as measured_miss_rate_high
from review_rates, misses
qualify known_on = max(known_on) over ()
