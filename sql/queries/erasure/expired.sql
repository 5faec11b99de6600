-- One row per candidate that has expired. A case's age is that of its standing row. Without one it is that of its
-- latest row of any kind, so that a wrong date in a retracted batch or a label erases nothing early.
select case_id
from {rows}
group by case_id
having coalesce(
    arg_min(time, (sequence, line)) filter (dataset = 'decisions' and not list_contains({retracted}::int[], sequence)),
    max(time),
    '-infinity'
) < {before}
