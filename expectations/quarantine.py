from reviewdesk.expectations.rules import Fact, Suite, rows, within

ROWS = "select line from changed"


def suite(fact: Fact) -> Suite:
    counted = fact("select sum(quarantined) from batches semi join touched_batch using (batch) where status = 'stored'")
    return [rows(counted, "every row counted as quarantined is there"), within("line", 1, None, "lines count from 1")]
