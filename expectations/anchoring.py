from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        if(period = 'all', shown + hidden, 0) as cases,
        {inside("difference")} and (difference is null) = (shown = 0 or hidden = 0) as compared
    from changed
"""


def suite(fact: Fact) -> Suite:
    return [
        total("cases", fact("select sum(cases) from anchoring_days"), "every case is in one arm"),
        holds("compared", "two arms, and no fewer, have a difference within its interval"),
    ]
