from reviewdesk.expectations.rules import Fact, Suite, total

ROWS = "select cases, if(result is null, 0, cases) as with_result from changed"


def suite(fact: Fact) -> Suite:
    return [
        total("cases", fact("select count(*) from rebuilt_cases"), "every case is counted"),
        total("with_result", fact("select count(result) from rebuilt_cases"), "every result is counted"),
    ]
