from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        if(row_number() over by_threshold = 1, accepted, 0) as most_accepted,
        {inside("risk")} and coalesce(accepted < lag(accepted) over by_threshold, true) as sound
    from changed
    window by_threshold as (partition by release order by threshold)
"""


def suite(fact: Fact) -> Suite:
    never = fact("select sum(cases) from confidence_days where cutoff is null")
    scored = fact("select sum(cases) from daily_coverage") - never
    return [
        total("most_accepted", scored, "the lowest threshold accepts every case that any could"),
        holds("sound", "coverage falls as the threshold rises, and risk lies in its interval"),
    ]
