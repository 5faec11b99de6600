from reviewdesk.expectations.rules import Fact, Suite, holds, rows, zero

ROWS = """
    select
        rows_read - stored - duplicates - quarantined as unaccounted,
        (status = 'refused') = (message is not null) as explained
    from changed
"""


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select count(*) from ledger_batches"), "every batch is listed"),
        zero("unaccounted", "rows read = stored + duplicates + quarantined"),
        holds("explained", "every refusal has its message"),
    ]
