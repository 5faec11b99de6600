from reviewdesk.expectations.rules import Fact, Suite, holds, total

ROWS = """
select len(changed.reviews) > 0 as reviewed, disputed::int as disputed
from changed
left join rebuilt_cases using (case_id)
"""


def suite(fact: Fact) -> Suite:
    return [
        total("disputed", fact("select count(*) from rebuilt_cases where disputed"), "every dispute is listed"),
        holds("reviewed", "each has a review"),
    ]
