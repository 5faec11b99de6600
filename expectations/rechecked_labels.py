from reviewdesk.expectations.rules import Fact, Suite, rows

ROWS = "select population from changed"


def suite(fact: Fact) -> Suite:
    return [rows(fact("select count(distinct case_id) from recheck_outcomes"), "every verdict is listed")]
