"""One Great Expectations suite a published table: counts that reconcile across tables, no gaps, ranges.

Each module is named after its table. `ROWS` is the query for the frame that is checked, in which `changed` holds the
table's rows that this run built. `suite(fact)` gives the expectations; `fact` answers a query about other tables.
"""
