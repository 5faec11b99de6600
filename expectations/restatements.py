from reviewdesk.expectations.rules import Fact, Suite, rows

ROWS = "select run from changed"


def suite(fact: Fact) -> Suite:
    days = "select day from recorded_figures union all select day from new_figures"
    return [
        rows(fact(f"select count(*) - count(distinct day) from ({days})"), "every change but a day's first is listed")
    ]
