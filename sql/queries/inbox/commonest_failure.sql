-- One row, or none if nothing failed: the number of failures, and the commonest reason with its first line.
select sum(count(*)) over () as failed, reason, column_name, min(line) as first_line
from {failures}
group by reason, column_name
order by count(*) desc, first_line
limit 1
