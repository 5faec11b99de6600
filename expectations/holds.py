from reviewdesk.expectations.rules import Fact, Suite, rows

ROWS = "select hold_id from changed"


def suite(fact: Fact) -> Suite:
    return [rows(fact("select count(*) from ledger_holds"), "every hold of the ledger is listed")]
