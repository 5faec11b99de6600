from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        cases,
        {inside("accuracy")} and coalesce(confidence between bin_low - 1e-6 and bin_high + 1e-6, true) as bounded
    from changed
"""


def suite(fact: Fact) -> Suite:
    on_own_scale = "select release from confidence_days where selection_score and cutoff is not null"
    scored = fact(
        f"select sum(cases) from confidence_days where cutoff is not null and release not in ({on_own_scale})"
    )
    return [
        total("cases", scored, "every probability is in one bin"),
        holds("bounded", "confidence lies in its bin, and accuracy in its interval"),
    ]
