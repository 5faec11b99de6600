from reviewdesk.expectations.rules import Fact, Suite, holds, total, within, zero

ROWS = """
    select
        cases,
        accepted,
        day - lag(day) over (order by day) not between 2 and 15 or row_number() over (order by day) = 1 as no_short_gap,
        cases - accepted - referred as undecided,
        referred - fallbacks as scored_referrals,
        if(
            cases = 0,
            coverage is null and reviews_per_100 is null,
            abs(coverage - accepted / cases) < 1e-9 and abs(reviews_per_100 - 100 * referred / cases) < 1e-9
        ) is true as rates_follow
    from changed
"""


def suite(fact: Fact) -> Suite:
    stored = fact("select sum(stored) from batches where status = 'stored' and kind in ('receipts', 'scores')")
    return [
        total("cases", stored, "every stored case is counted"),
        total("accepted", fact("select sum(accepted) from daily_devices"), "every acceptance is counted"),
        holds("no_short_gap", "only long empty spans are skipped"),
        zero("undecided", "every case is accepted or referred"),
        within("scored_referrals", 0, None, "fallbacks are referred"),
        holds("rates_follow", "the rates follow from the counts, and are NULL on an empty day"),
    ]
