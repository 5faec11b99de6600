-- One row per run of consecutive lines that equal consecutive lines of one stored batch.
with numbered as (
    select
        line,
        origin,
        origin_line,
        origin_line - line as shift,
        line - row_number() over (partition by origin, origin_line - line order by line) as island
    from {identical}
)

select min(line) as line, origin, min(origin_line) as origin_line, count(*) as rows
from numbered
group by origin, shift, island
order by origin, origin_line
