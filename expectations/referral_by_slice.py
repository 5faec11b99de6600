from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select if(period = 'all', referred, 0) as referred, {inside("referral_rate")} and {inside("risk")} as bounded
    from changed
"""


def suite(fact: Fact) -> Suite:
    referred = fact("select sum(referred) * len(getvariable('slices')) from daily_coverage")
    return [
        total("referred", referred, "every referral is in one value of each slice"),
        holds("bounded", "rates and risks lie within their intervals"),
    ]
