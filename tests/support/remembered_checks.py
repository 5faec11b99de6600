"""Most of a tiny run goes on checking tables that an earlier run had too, so the tests remember each verdict.

Nothing goes unchecked: a verdict is used again only for the same rows under the same contract or suite.
"""

import pickle
from functools import partial

import duckdb

from reviewdesk.contracts import registry
from reviewdesk.expectations import runner
from reviewdesk.warehouse import checking

SMALL = 2000


def remember_checks(patch):
    verdicts = {}

    def remembering(check, rows_of, key_of):
        def remembered(*arguments):
            if len(rows_of(*arguments)) > SMALL:
                return check(*arguments)
            if (key := key_of(*arguments)) not in verdicts:
                verdicts[key] = check(*arguments)
            return verdicts[key]

        return remembered

    def contract_and_rows(contract, rows):
        return contract.description, tuple(contract.columns), pickle.dumps(rows)

    def rows_and_suite(rows, suite):
        return str(rows.schema), repr(rows.to_pydict()), repr(suite)

    patch.setattr(checking, "breaches", remembering(registry.breaches, lambda _, rows: rows, contract_and_rows))
    patch.setattr(runner, "validate", remembering(runner.validate, lambda rows, _: rows, rows_and_suite))


def use_one_thread(patch):
    """On tiny tables, DuckDB's other threads only take time from the tests that run beside this one."""
    patch.setattr(duckdb, "connect", partial(duckdb.connect, config={"threads": 1}))
