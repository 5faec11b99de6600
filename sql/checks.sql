-- One row per check of the run that published this file, and per check that stopped an earlier run.
select run, table_name, tool, check_name, passed, observed
from check_results
