-- The lines whose key was seen before, higher in the file or in the lake.
with firsts as (select {key}, min(line) as first_line from {rows} group by all having count(*) > 1)
select line from {rows} join firsts using ({key}) where line > first_line
union
select line from {rows} semi join {earlier} using ({key})
