from reviewdesk.expectations.rules import Fact, Suite, holds, total

RISK_RULES = """
    cases >= accepted and accepted >= labelled and labelled >= errors and labelled + cannot_judge >= sampled as nested,
    (basis is null) = (accepted = 0) and (risk is null) = (coalesce(basis, 'bounds') = 'bounds') as has_basis,
    (accepted = 0 or coalesce(risk, risk_low) between risk_low - 1e-9 and risk_high + 1e-9) is true as bounded
"""
ROWS = f"""
    select (day in (from touched_day))::int * columns(['cases', 'accepted', 'errors']), {RISK_RULES} from changed
"""


def risk_rules() -> Suite:
    return [
        holds("nested", "errors are among the labelled, and those among the accepted"),
        holds("has_basis", "no risk is given without a basis"),
        holds("bounded", "risk lies between its bounds"),
    ]


def suite(fact: Fact) -> Suite:
    accepted = "select count(*) from rebuilt_cases where decision = 'accept'"
    return [
        total("cases", fact("select count(*) from rebuilt_cases"), "every case is counted"),
        total("accepted", fact(accepted), "every acceptance is counted"),
        total("errors", fact(f"{accepted} and is_error"), "every known error is counted"),
        *risk_rules(),
    ]
