from reviewdesk.expectations.rules import Fact, Suite, holds, rows

ROWS = "select (status = 'failed') = (message is not null) as explained from changed"


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select max(run) from ledger_runs"), "every run is listed"),
        holds("explained", "every failure has its message"),
    ]
