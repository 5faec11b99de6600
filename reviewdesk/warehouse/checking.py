"""Validate new rows against their table's pandera contract and Great Expectations suite."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, partial

import pyarrow as pa

from reviewdesk.contracts.columns import Contract
from reviewdesk.contracts.registry import breaches
from reviewdesk.database import Database, ahead, one, parts
from reviewdesk.errors import ReviewdeskError
from reviewdesk.expectations import runner
from reviewdesk.lake.runs import Check, Run

CELLS_PER_PART = 8_000_000  # bounds the memory of one pandera call
CONTRACT_HOLDS = "columns, types, ranges and key are as declared"


class Checker:
    """Reads each table's new rows from `new_<table>`. A failure is recorded in `run`, and raised with `advice`.

    Contracts are checked on the thread of `background` while DuckDB builds the next tables. Suites compare tables with
    each other, so they run once all are built.
    """

    def __init__(
        self, db: Database, background: Executor, contracts: dict[str, Contract], run: Run, classes: int, advice: str
    ) -> None:
        self.db, self.background, self.contracts = db, background, contracts
        self.run, self.classes, self.advice = run, classes, advice
        self.checks: list[Check] = []
        self.pending: list[Future[Check]] = []
        runner.start()

    def start_contract(self, table: str, types_known: bool) -> None:
        """`types_known`: the same SQL has met this contract before, so there is nothing to check if it gives no row."""
        rows = self._parts(table, f"from new_{table}", at_least_one=not types_known)
        self.pending.append(self.background.submit(self._check_parts, table, rows))

    @contextmanager
    def checking(self, tables: list[str]) -> Iterator[None]:
        """Run these tables' suites in the child process during the block. Then wait for them and for the contracts."""
        fact = cache(partial(one, self.db))
        with ThreadPoolExecutor(1, "expectations") as executor, self.contracts_first():
            suites = {table: runner.submit_suite(executor, self.db, table, fact) for table in tables}
            yield
        self._finish_contracts()
        for table, suite in suites.items():
            self.checks += [Check(self.run.run, table, "great_expectations", *result) for result in suite.result()]
        self._raise_if_failed()

    def stream(self, table: str, query: str) -> Iterator[pa.Table]:
        """A large query's rows, in parts that have met the table's contract."""
        return ahead(self._validated(table, ahead(self._parts(table, query))))

    @contextmanager
    def contracts_first(self) -> Iterator[None]:
        """After an error in the block, report a broken contract instead if there is one: it is the likely cause."""
        try:
            yield
        except Exception:
            self._finish_contracts()
            raise

    def rows_per_part(self, table: str) -> int:
        return CELLS_PER_PART // (len(self.contracts[table].columns) + self.classes)  # each logit counts as a column

    def _parts(self, table: str, query: str, at_least_one: bool = True) -> Iterator[pa.Table]:
        return parts(self.db, query, self.rows_per_part(table), at_least_one=at_least_one)

    def _validated(self, table: str, all_rows: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for rows in all_rows:
            if not (check := self.background.submit(self._check_parts, table, [rows]).result()).passed:
                break
            yield rows
        self.checks.append(check)
        self._raise_if_failed()

    def _check_parts(self, table: str, all_rows: Iterable[pa.Table]) -> Check:
        """Each part is checked alone. A key that is repeated across parts is caught by the suite's totals."""
        found = next(filter(None, (breaches(self.contracts[table], rows) for rows in all_rows)), [])
        return Check(self.run.run, table, "pandera", CONTRACT_HOLDS, not found, "; ".join(found) or None)

    def _finish_contracts(self) -> None:
        """Stop at the first broken contract, since the tables that are built from its table may break theirs too."""
        while self.pending and not self.run.failed_checks:
            self.checks.append(self.pending.pop(0).result())
            self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if failed := [check for check in self.checks if not check.passed]:
            self.run.failed_checks = list(map(asdict, failed))
            lines = [f"  {c.table_name} ({c.tool}): {c.check_name}. Found: {c.observed}." for c in failed]
            raise ReviewdeskError("\n".join(["The new tables failed their checks:", *lines, self.advice]))
