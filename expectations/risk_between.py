from reviewdesk.expectations.rules import Fact, Suite, total
from reviewdesk.expectations.selective_risk import RISK_RULES, risk_rules

ROWS = f"select cases, errors, {RISK_RULES} from changed"


def suite(fact: Fact) -> Suite:
    return [
        total("cases", 4 * fact("select sum(cases) from daily_coverage"), "a case is in its row and in three totals"),
        total(
            "errors", 4 * fact("select sum(errors) from selective_risk"), "an error is in its row and in three totals"
        ),
        *risk_rules(),
    ]
