from reviewdesk.expectations.rules import Fact, Suite, holds, rows

ROWS = "select predicted_class != true_class is true as wrong from changed"


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select sum(errors) from new_risk_days"), "every known error is listed"),
        holds("wrong", "each has a true class that was not predicted"),
    ]
