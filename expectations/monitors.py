from reviewdesk.expectations.rules import Fact, Suite, holds, total, zero

ROWS = """
    select
        sum(cases) filter (monitor = 'volume') as cases,
        round(sum(value * cases) filter (monitor = 'coverage' and device is null)) as accepted,
        bool_and(expected is null or expected between low and high) as in_order,
        max(abs(value - expected - within_effect)) filter (monitor = 'coverage' and device is null) as unexplained
    from changed
    group by day
"""


def suite(fact: Fact) -> Suite:
    ended = "from daily_coverage anti join stray_days using (day) where day <= getvariable('last_ended')"
    return [
        total("cases", fact(f"select sum(cases) {ended}"), "every case of an ended day is judged, strays aside"),
        total("accepted", fact(f"select sum(accepted) {ended}"), "coverage is that of daily_coverage"),
        holds("in_order", "the expected value lies within its limits"),
        zero("unexplained", "the change within devices is the value less the expected one"),
    ]
