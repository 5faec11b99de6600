from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select if(grain = 'month' and first_day in (from touched_periods), cases, 0) as cases, {inside("risk")} as bounded
    from changed
"""


def suite(fact: Fact) -> Suite:
    cases = fact("""
        select sum(cases) * (len(getvariable('slices')) + 1)
        from daily_coverage
        where date_trunc('month', day) in (from touched_periods)
    """)
    return [
        total("cases", cases, "every case is in its month's total, and in one value of each slice"),
        holds("bounded", "risk lies between its bounds"),
    ]
