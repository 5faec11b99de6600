from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select cases, {inside("service_error")} and (basis is distinct from 'bounds' or service_error is null) as has_basis
    from changed
"""


def suite(fact: Fact) -> Suite:
    return [
        total("cases", fact("select sum(cases) from daily_coverage"), "every case is counted"),
        holds("has_basis", "no error is given without a basis and an interval"),
    ]
