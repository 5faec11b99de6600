import re

import duckdb

from reviewdesk import sql
from reviewdesk.warehouse.order import build_order, tables_read


def test_each_file_is_found_to_read_the_tables_that_duckdb_parses_in_it():
    files = build_order()
    built = {file.rpartition("/")[2] for file in files} | {"new_cases", "packed_cases"}
    for file in files:
        ((tree,),) = duckdb.execute("select json_serialize_sql(?)", [sql.text(file)]).fetchall()
        parsed = set(re.findall(r'"table_name":"(\w+)"', tree)) - set(re.findall(r'"key":"(\w+)"', tree))
        assert tables_read(sql.text(file)) & built == parsed & built, file
