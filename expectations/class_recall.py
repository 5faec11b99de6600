from reviewdesk.expectations.rules import Fact, Suite, holds, inside, total

ROWS = f"""
    select
        if(period = 'all' and decider = 'service', sampled, 0) as sampled,
        {inside("recall")} and (recall is null) = (basis is null) as has_basis
    from changed
"""


def suite(fact: Fact) -> Suite:
    sampled = fact("select sum(sampled - cannot_judge) from selective_risk")
    labels = sampled + fact("select sum(reviewed - cannot_judge) from rejected_outcomes")
    return [
        total("sampled", labels, "every sampled or reviewed case is in one class"),
        holds("has_basis", "no recall is given without a basis and an interval"),
    ]
