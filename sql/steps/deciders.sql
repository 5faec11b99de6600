-- One row per judged day: the key of its baselines, which names the releases that decided its cases. An empty day
-- keeps the previous key. A release with at most 2% of a day is ignored, as a few late cases. A day that two releases
-- share gets its date as the key, since no other day has the same mix of them.
with shares as (
    select day, release, sum(cases) / sum(sum(cases)) over (partition by day) as share
    from confidence_days
    anti join stray_days using (day)
    group by day, release
),

named as (
    select
        day,
        if(count(*) filter (release != '(logged)') > 1, day::varchar, string_agg(release, ' ' order by release))
            as releases
    from shares
    where share > 0.02
    group by day
)

select day, last_value(releases ignore nulls) over (order by day) as releases
from judged_days
left join named using (day)
