"""Hold new rows to their table's contract and suite."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa

from reviewdesk.contracts.columns import Contract
from reviewdesk.contracts.registry import breaches
from reviewdesk.database import Database, ahead, parts
from reviewdesk.errors import ReviewdeskError
from reviewdesk.expectations import runner
from reviewdesk.lake.runs import Check

CELLS_A_PART = 8_000_000


class FailedChecks(ReviewdeskError):
    pass


class Checker:
    """The new rows of each table are in `db` as `new_<table>`."""

    def __init__(self, db: Database, contracts: dict[str, Contract], run: int = 0, classes: int = 0) -> None:
        self.db, self.contracts, self.run, self.classes = db, contracts, run, classes
        self.checks: list[Check] = []
        self.built: list[str] = []  # tables that have yet to meet their contracts
        runner.start()

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    def check(self, tables: list[str]) -> None:
        """Run these tables' suites, in another process, while those in `built` meet their contracts in this one."""
        with ThreadPoolExecutor(1, "expectations") as executor:
            with self.blaming_a_breach():
                started = {table: runner.submit_suite(executor, self.db, table) for table in tables}
            self._meet_contracts()
        for table, suite in started.items():
            self.checks += [Check(self.run, table, "great_expectations", *result) for result in suite.result()]
        self._stop_if_failed()

    def stream(self, table: str, query: str) -> Iterator[pa.Table]:
        """A large query's rows, in parts that have met the table's contract."""
        return ahead(self._meeting(table, ahead(self._parts(table, query))))

    @contextmanager
    def blaming_a_breach(self) -> Iterator[None]:
        """A table that breaks its contract can trip what reads it, and is then the fault to report."""
        try:
            yield
        except Exception:
            self._meet_contracts()
            raise

    def _meet_contracts(self) -> None:
        while self.built:
            table = self.built.pop(0)
            for _ in self._meeting(table, self._parts(table, f"from new_{table}")):
                pass

    def _parts(self, table: str, query: str) -> Iterator[pa.Table]:
        width = len(self.contracts[table].columns) + self.classes  # for the logits
        return parts(self.db, query, CELLS_A_PART // width, at_least_one=True)

    def _meeting(self, table: str, all_rows: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """A key that is repeated across parts is caught by the suite's totals."""
        found = []
        for rows in all_rows:
            if found := breaches(self.contracts[table], rows):
                break
            yield rows
        promise = "columns, types, ranges and key are as declared"
        self.checks.append(Check(self.run, table, "pandera", promise, not found, "; ".join(found) or None))
        self._stop_if_failed()

    def _stop_if_failed(self) -> None:
        if self.failed:
            lines = [f"  {c.table_name} ({c.tool}): {c.check_name}. Found: {c.observed}." for c in self.failed]
            raise FailedChecks("\n".join(["The new tables failed their checks:", *lines]))
