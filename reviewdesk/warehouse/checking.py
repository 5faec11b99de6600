"""Validate new rows against their table's pandera contract and Great Expectations suite."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict

import pyarrow as pa

from reviewdesk.contracts.columns import Contract
from reviewdesk.contracts.registry import breaches
from reviewdesk.database import Database, ahead, parts
from reviewdesk.errors import ReviewdeskError
from reviewdesk.expectations import runner
from reviewdesk.lake.runs import Check, Run

CELLS_PER_PART = 8_000_000  # bounds the memory of one pandera call


class Checker:
    """Reads each table's new rows from `new_<table>`. A failure is recorded in `run`, and raised with `advice`."""

    def __init__(self, db: Database, contracts: dict[str, Contract], run: Run, classes: int, advice: str) -> None:
        self.db, self.contracts, self.run, self.classes, self.advice = db, contracts, run, classes, advice
        self.checks: list[Check] = []
        self.unchecked: list[str] = []  # tables that are built, and not yet checked against their contracts
        runner.start()

    def check(self, tables: list[str]) -> None:
        """Run these tables' suites in the child process, while the contracts are checked in this one."""
        with ThreadPoolExecutor(1, "expectations") as executor, self.contracts_first():
            suites = {table: runner.submit_suite(executor, self.db, table) for table in tables}
            self._check_contracts()
        for table, suite in suites.items():
            self.checks += [Check(self.run.run, table, "great_expectations", *result) for result in suite.result()]
        self._raise_if_failed()

    def stream(self, table: str, query: str) -> Iterator[pa.Table]:
        """A large query's rows, in parts that are checked against the table's contract."""
        return ahead(self._validated(table, ahead(self._parts(table, query))))

    @contextmanager
    def contracts_first(self) -> Iterator[None]:
        """After an error in the block, report a broken contract instead if there is one: it is the likely cause."""
        try:
            yield
        except Exception:
            self._check_contracts()
            raise

    def _check_contracts(self) -> None:
        while self.unchecked and not self.run.failed_checks:
            table = self.unchecked.pop(0)
            for _ in self._validated(table, self._parts(table, f"from new_{table}")):
                pass

    def _parts(self, table: str, query: str) -> Iterator[pa.Table]:
        width = len(self.contracts[table].columns) + self.classes  # each logit counts as a column
        return parts(self.db, query, CELLS_PER_PART // width, at_least_one=True)

    def _validated(self, table: str, all_rows: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Each part is checked alone. A key that is repeated across parts is caught by the suite's totals."""
        found = []
        for rows in all_rows:
            if found := breaches(self.contracts[table], rows):
                break
            yield rows
        name = "columns, types, ranges and key are as declared"
        self.checks.append(Check(self.run.run, table, "pandera", name, not found, "; ".join(found) or None))
        self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if failed := [check for check in self.checks if not check.passed]:
            self.run.failed_checks = list(map(asdict, failed))
            lines = [f"  {c.table_name} ({c.tool}): {c.check_name}. Found: {c.observed}." for c in failed]
            raise ReviewdeskError("\n".join(["The new tables failed their checks:", *lines, self.advice]))
