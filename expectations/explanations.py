from reviewdesk.expectations.rules import Fact, Suite, holds, rows, within

ROWS = """
    select
        count(*) over (partition by explanation, case_id) = 2 as paired,
        (untested is null) = (excess is not null) as explained,
        rank_correlation
    from changed
"""


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select coalesce(sum(rows), 0) from ledger_explanations"), "every measurement is listed"),
        holds("paired", "every case has both baselines"),
        holds("explained", "every case has its effect, or the reason why not"),
        within("rank_correlation", -1, 1, "correlations are from -1 to 1"),
    ]
