"""Build a new version of the warehouse, check it, and publish it."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import date
from itertools import chain
from typing import Self

import duckdb
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.alerts import tables as alerts
from reviewdesk.contracts.registry import contract_of
from reviewdesk.database import (
    Database,
    ahead,
    create,
    identifier,
    literal,
    open_files,
    parquet,
    parts,
    records,
    scratch,
)
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.acceptances import read_acceptances
from reviewdesk.lake.erasures import ERASED
from reviewdesk.lake.holds import NO_VALUE, read_holds, stage_holds
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.warehouse import inputs
from reviewdesk.warehouse.case_files import write_by_day
from reviewdesk.warehouse.checking import Checker
from reviewdesk.warehouse.lake_rows import add_lake
from reviewdesk.warehouse.order import build_order
from reviewdesk.warehouse.planning import Plan
from reviewdesk.warehouse.publishing import close_files, fill_table, stored_tables, write_files
from reviewdesk.warehouse.versions import Version

# These steps are views, since they can be as large as the lake and are cheap to recompute.
VIEWS = ("rebuilt_cases", "standing_reviews", "outcomes", "standing_cases", "weighted_cases", "touched_periods")
WHOLE_SUMS = ("desk_inputs", "ageing_referrals")  # each run replaces all their rows
ADVICE = "Nothing was published, and the lake has lost nothing. Try `reviewdesk run --rebuild`."
CHECK_RESULTS = pa.schema(
    {"run": pa.int64()}
    | dict.fromkeys(["table_name", "tool", "check_name"], pa.string())
    | {"passed": pa.bool_(), "observed": pa.string()}
)


@contextmanager
def drafting(project: Project, plan: Plan, run: Run) -> Iterator["Draft"]:
    """A version that analysts cannot see yet. It is discarded unless it is published within the block."""
    version = Version.draft(project.root)
    try:
        with scratch(project.work) as db, ThreadPoolExecutor(1, "contracts") as background:
            yield (Refresh if plan.only else Draft)(db, background, project, plan, run, version)
    finally:
        if Version.published(project.root) != version:
            version.discard()


class Draft:
    """In `db`, `new_<table>` holds the rows that this build computed, and `<table>` adds those that it kept.

    There is no `cases` in `db`. The SQL reads `rebuilt_cases`, the touched days only, and so cannot scan the history.
    """

    def __init__(
        self, db: Database, background: Executor, project: Project, plan: Plan, run: Run, version: Version
    ) -> None:
        """The build's status, figures and failed checks are recorded in `run`."""
        self.db, self.project, self.plan, self.run, self.version = db, project, plan, run, version
        self.contracts = {table: contract_of(table, project.settings.slices) for table in sql.names()}
        self.days: list[date] = []  # the touched days
        self.case_files, advice = dict(plan.manifest.case_files), ADVICE
        if new := [f"{batch.batch} ({batch.file})" for batch in plan.changed if batch.batch not in plan.retracted]:
            advice += f"\nIf a batch is at fault, `reviewdesk retract` it. The latest: {', '.join(new[-3:])}."
        self.checker = Checker(db, background, self.contracts, run, len(project.settings.classes), advice)

    def build(self) -> Self:
        """Create the staging tables, run the SQL files in dependency order, and judge the alerts."""
        db, settings, plan, lake = self.db, self.project.settings, self.plan, Lake(self.project.lake)
        self._stage(lake)
        with self.checker.contracts_first():
            self._build_files(file for file in build_order() if file not in ("checks", *alerts.TABLES))
            with _errors_in("the alerts"):
                base = plan.base.folder if plan.base else None
                files = alerts.Files(self.project.root, self.case_files, base, self.version.folder)
                alerts.add_judged(db, settings, plan.runs, read_acceptances(lake), files)
            self._build_files(alerts.TABLES)
            self.run.figures = records(db, "select * replace (day::varchar as day) from new_figures order by day")
        return self

    def check(self) -> Self:
        """Validate every table while the version's files are written. Then do the same for `checks`, the results."""
        create(self.db, "checks", CHECK_RESULTS.empty_table())
        with self._checking([table for table in self.contracts if table != "checks"]):
            self._write_files()
        results = [check for run in self.plan.runs for check in run.failed_checks]
        results += map(asdict, self.checker.checks)
        create(self.db, "check_results", pa.Table.from_pylist(results, CHECK_RESULTS))
        self.db.execute("drop table checks")
        self._build_files(["checks"])
        with self._checking(["checks"]), _errors_in("its files"):
            fill_table(self.db, "checks", self.contracts["checks"])
        return self

    def publish(self) -> Version:
        with _errors_in("its files"):
            close_files(self.db)
        self.version.publish(replace(self.plan.manifest, case_files=self.case_files))
        return self.version

    def _stage(self, lake: Lake) -> None:
        db, settings, plan = self.db, self.project.settings, self.plan
        with _errors_in("the lake"):
            db.execute("set parquet_metadata_cache = true")  # many queries read the same files of cases
            if plan.base:
                db.execute(f"attach {literal(plan.base.twin)} as base (read_only)")
            db.execute("".join(sql.text(f"macros/{name}") for name in ("labels", "risk", "sums")))
            inputs.add_settings(db, settings)
            add_lake(db, lake, plan)
            inputs.add_ageing(db, plan, settings.desk.expire_days)
            self.days = [day for (day,) in db.execute("from touched_day order by day").fetchall()]
            self.run.status, self.run.days_rebuilt = "published", len(self.days)
            inputs.add_schedule(db, settings, self.days)
            inputs.add_desk(db, lake, settings, [batch for batch in plan.batches if batch.batch not in plan.retracted])
            inputs.add_previous_queue(db, plan)
            inputs.add_ledgers(db, plan)
            inputs.add_figures(db, plan)
            alerts.add_inputs(db, settings, plan.runs)
            inputs.add_explanations(db, lake)
            inputs.add_releases(db, lake)
            stage_holds(db, read_holds(self.project), settings)
            inputs.add_rechecks(db, lake)

    @contextmanager
    def _checking(self, tables: list[str]) -> Iterator[None]:
        with _errors_in("its suites"), self.checker.checking(tables):
            yield

    def _write_files(self) -> None:
        files = [file for _, files in sorted(self.case_files.items()) for file in files]
        with _errors_in("its files"):
            write_files(self.db, self.version, self.contracts, files)

    def _build_files(self, files: Iterable[str]) -> None:
        for file in files:
            folder, _, name = file.rpartition("/")
            with _errors_in(f"sql/{file}.sql"):
                if folder == "steps":
                    self.db.execute(f"create {'view' if name in VIEWS else 'table'} {name} as {sql.text(file)}")
                elif folder == "sums":  # its first column names its partitions
                    self.db.execute(f"create table new_{name} as {sql.text(file)}")
                    self._join_kept(name, None if name in WHOLE_SUMS else self.db.table(f"new_{name}").columns[0])
                elif name == "cases":
                    self._build_cases()
                else:
                    self._build_table(name)

    def _build_table(self, name: str) -> None:
        contract, query = self.contracts[name], sql.text(name)
        if contract.parameters:
            self.db.execute(f"create macro {name}({', '.join(contract.parameters)}) as table {query}")
            query = f"from {name}({', '.join(contract.parameters.values())})"
        elif contract.is_view:
            query = f"with cases as (from new_cases) from ({query})"
        self.db.execute(f"create table new_{name} as {query}")
        self.checker.start_contract(name, types_known=self.plan.base is not None)
        if not contract.parameters:
            self._join_kept(name, contract.replaced_by, contract.key, contract.replaced_in)

    def _join_kept(
        self, name: str, replaced_by: str | None, key: list[str] | None = None, touched: str | None = None
    ) -> None:
        """The new rows, and those of the previous version that this run neither touched nor built again."""
        query = f"from new_{name}"
        if self.plan.base and replaced_by:
            kept = f"base.{name}"
            if name == "quarantine" and self.plan.erased:  # its batches are not built again for one row's text
                is_erased = f"raw in (select value from {parquet([self.plan.erased])} where kind = 'text')"
                kept = f"(select * replace (if({is_erased}, '{ERASED}', raw) as raw) from {kept})"
            touched = touched or f"touched_{replaced_by}"
            query += f" union all from {kept} as kept anti join {touched} using ({replaced_by})"
            if key:
                same = " and ".join(f"kept.{column} is not distinct from built.{column}" for column in key)
                query += f" anti join new_{name} as built on {same}"
        self.db.execute(f"create view {name} as {query}")

    def _build_cases(self) -> None:
        """Rewrite the touched days' files: touched cases come from the lake, and the rest from the old files."""
        root, db, names = self.project.root, self.db, self.project.settings.slices
        slices = "".join(f", slices[{literal(name)}] as {identifier(name)}" for name in names)
        query = f"select * exclude (slices) {slices} from ({sql.text('cases')})"
        rows = self.checker.stream("cases", query)
        if old := [root / file for day in self.days for file in self.case_files.pop(str(day), [])]:
            kept = f"from {parquet(old)} anti join touched_case_id using (case_id)"  # these have met the contract
            rows = chain(rows, ahead(parts(db, kept, self.checker.rows_per_part("cases"))))
        written = write_by_day(self.version.cases, rows)
        self.case_files |= {str(day): list(map(self.project.relative, paths)) for day, paths in written.items()}
        if written:
            open_files(db, "new_cases", list(chain(*written.values())))
        else:
            db.execute(f"create view new_cases as from ({query}) limit 0")
        # The slices are packed into one struct, so that a slice's name cannot collide with a column in the SQL.
        columns = ", ".join(contract_of("cases").columns)
        values = {name: f"coalesce({identifier(name)}, '{NO_VALUE}')" for name in ["device", *names]}
        packed = ", ".join(f"{literal(name)}: {value}" for name, value in values.items())
        db.execute(f"create view packed_cases as select {columns}, {{{packed}}} as slices from new_cases")


class Refresh(Draft):
    """Builds only the tables that its plan names, and takes the others, `checks` included, from the base."""

    def build(self) -> Self:
        self._stage(Lake(self.project.lake))
        with self.checker.contracts_first():
            self._build_files(build_order([*self.plan.only, "cases"]))
        for name in [*stored_tables(self.contracts), *sql.names("sums")]:
            self.db.execute(f"create view if not exists {name} as from base.{name}")
        return self

    def check(self) -> Self:
        with self._checking(self.plan.only):
            self._write_files()
        return self


@contextmanager
def _errors_in(place: str) -> Iterator[None]:
    """Name the place at which DuckDB failed."""
    try:
        yield
    except duckdb.Error as error:
        raise ReviewdeskError(f"The warehouse could not be built from {place}: {error}\n{ADVICE}") from error
