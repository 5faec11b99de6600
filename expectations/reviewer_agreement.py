from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        if(period = 'all' and scope = 'all', pairs, 0) as pairs,
        {inside("agreement")} and coalesce(kappa, 0) between -1.000001 and 1 and coalesce(alpha, 0) between -1 and 1
            as in_range
    from changed
"""


def suite(fact: Fact) -> Suite:
    touched = fact("select sum(reviewers * (reviewers - 1) // 2) from rebuilt_cases")
    others = fact("select sum(pairs) from review_pairs anti join touched_day using (day) where scope = 'all'")
    return [
        total("pairs", 2 * (touched + others), "every pair of answers is counted for its reviewers and for the desk"),
        holds("in_range", "agreement is within its interval, and the coefficients within -1 and 1"),
    ]
