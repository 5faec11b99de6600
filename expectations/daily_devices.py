from reviewdesk.expectations.rules import Fact, Suite, total, zero

ROWS = """
    select
        cases,
        accepted,
        1 - sum(share) over (partition by day) as unshared,
        coverage - accepted / cases as coverage_error
    from changed
"""


def suite(fact: Fact) -> Suite:
    accepted = fact("select count(*) from rebuilt_cases where decision = 'accept'")
    return [
        total("cases", fact("select count(*) from rebuilt_cases"), "every case is counted"),
        total("accepted", accepted, "every acceptance is counted"),
        zero("unshared", "a day's shares sum to 1"),
        zero("coverage_error", "coverage = accepted / cases"),
    ]
