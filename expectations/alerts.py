from reviewdesk.expectations.rules import Fact, Suite, holds, total

ROWS = """
    select
        coalesce(resolved_on >= opened_on, true) as in_order,
        kind = 'run_failed' or coalesce(opened_on >= lag(coalesce(resolved_on, 'infinity')) over same, true) as apart,
        (kind = 'risk_above_target' and resolved_on is null)::int as open_risks
    from changed
    window same as (partition by kind, device order by opened_on, resolved_on)
    union all
    select true, true, 0  -- so that a table with no incident has a total
"""


def suite(fact: Fact) -> Suite:
    over = "from monitors where monitor = 'risk' and state = 'alert' and day = getvariable('last_ended')"
    return [
        holds("in_order", "an incident resolves no earlier than it opens"),
        holds("apart", "judged incidents of one kind and device do not overlap"),
        total("open_risks", fact(f"select count(*) {over}"), "each risk monitor under alert has an open incident"),
    ]
