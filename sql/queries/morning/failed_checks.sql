-- One row per check that stopped a run in the two weeks up to the morning.
select run, as_of::date as day, table_name, check_name, observed
from checks
join runs using (run)
where not passed and as_of::date between getvariable('morning') - 13 and getvariable('morning')
order by run desc, table_name, check_name
