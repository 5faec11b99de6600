-- One row per ended day: the releases that decided its cases, or the last day's if it has none.
-- A few late cases of another release do not make a day its own. A day on which one release took over from another is
-- named after itself, since no other day had the same part of each.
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
