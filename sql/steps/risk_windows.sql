-- One row per ended day and device: the sample of the latest 14 days that had one, as it was known by that day's end.
-- The weights are those of `weighted_cases`, except that answered audits do not stand in for open ones.
with progress as (
    select
        day,
        known_on,
        sum(sampled) > 0 as has_sample,
        sum(sum(labelled)) over (partition by day order by known_on) = any_value(accepted) as is_whole
    from label_days
    join daily_coverage using (day)
    group by day, known_on
),

sampled_days as (
    select day, min(known_on) filter (is_whole) as whole_on, min(known_on) as sampled_on
    from progress
    where has_sample or is_whole
    group by day
),

windows as (
    select judged.day as judged_on, sampled_days.day, (whole_on <= judged.day) is true as whole
    from judged_days as judged
    join sampled_days on sampled_on <= judged.day
    qualify row_number() over (partition by judged.day order by sampled_days.day desc) <= getvariable('risk_days')
),

samples as (
    select
        judged_on,
        day,
        device,
        chance,
        whole,
        sum(if(whole, labelled, sampled)) as drawn,
        sum(if(whole, wrong, sampled_wrong)) as errors,
        sum(disputed) as disputes
    from windows
    join label_days using (day)
    where known_on <= judged_on and (whole or sampled != 0 or sampled_wrong != 0 or disputed != 0)
    group by all
),

weighted as (
    select *, case when whole then 1 else coalesce(1 / chance, accepted / nullif(drawn, 0)) end as each
    from samples
    join daily_devices using (day, device)
)

select
    judged_on as day,
    device,
    min(day) as since,
    sum(drawn)::bigint as sampled,
    round(sum(drawn * each), 6) as weight,
    round(sum(drawn * each * each), 6) as squares,
    round(sum(errors * each), 6) as error_weight,
    round(sum(errors * each * each), 6) as error_squares,
    round(sum((errors + disputes) * each), 6) as doubt_weight,
    round(sum((errors + disputes) * each * each), 6) as doubt_squares
from weighted
group by judged_on, device
