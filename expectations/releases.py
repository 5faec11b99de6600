from reviewdesk.expectations.rules import Fact, Suite, holds, inside, rows, total

ROWS = f"""
    select
        active::int as active,
        (release is null) = (conflict is not null) as explained,
        action != 'rollback' or release in (select replaced from changed) as went_back,
        {inside("test_risk")} and (test_risk is null or test_coverage is not null) as tested
    from changed
"""


def suite(fact: Fact) -> Suite:
    activated = fact("select count(*) > 0 from ledger_releases where action != 'build'")
    return [
        rows(fact("select count(*) from ledger_releases"), "every record of the ledgers is listed"),
        total("active", activated, "one release is active, once any has been"),
        holds("explained", "every row has a release or a conflict"),
        holds("went_back", "a rollback returns to a release that was active"),
        holds("tested", "a test risk lies in its interval, with coverage beside it"),
    ]
