-- The first date that must be day first (dmy), must be month first (mdy), and could be either: a row for each found.
with dates as (
    select line, text, regexp_extract(text, '(\d+)\D(\d+)', ['first', 'second']) as part
    from {times}
    where regexp_matches(text, '^\d\d?[-/.]\d\d?[-/.]\d\d')
)

select
    case when first > 12 then 'dmy' when second > 12 then 'mdy' else 'either' end as date_order,
    min(struct_pack(line, text, first, second)) as example
from (select line, text, part.first::int as first, part.second::int as second from dates)
where first != second and least(first, second) between 1 and 12 and greatest(first, second) <= 31
group by all
