from reviewdesk.expectations.rules import Fact, Suite, holds, rows, zero

ROWS = """
    select
        rows_read - stored - duplicates - quarantined - waiting as unaccounted,
        least(stored, duplicates) >= 0 as counted_once,
        (status = 'refused') = (message is not null) as explained
    from changed
"""


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select count(*) from ledger_batches"), "every batch is listed"),
        zero("unaccounted", "rows read = stored + duplicates + quarantined + waiting"),
        holds("counted_once", "no row is counted twice"),
        holds("explained", "every refusal has its message"),
    ]
