from reviewdesk import sql
from reviewdesk.expectations.rules import Fact, Suite, holds, rows

ROWS = """
    select bool_and(passed) as passed
    from changed
    where run = (select max(run) from runs)
    group by table_name, tool
"""


def suite(fact: Fact) -> Suite:
    return [
        rows(2 * (len(sql.names()) - 1), "both tools have checked every other table"),
        holds("passed", "every check of this run has passed"),
    ]
