"""Build a new version of the warehouse, check it, and publish it."""

from collections.abc import Iterator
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
from reviewdesk.database import Database, create, identifier, literal, open_files, parquet, records, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.acceptances import read_acceptances
from reviewdesk.lake.runs import Run, read_runs
from reviewdesk.project import Project
from reviewdesk.warehouse import inputs
from reviewdesk.warehouse.case_files import write_by_day
from reviewdesk.warehouse.checking import Checker, FailedChecks
from reviewdesk.warehouse.order import build_order
from reviewdesk.warehouse.planning import Plan
from reviewdesk.warehouse.publishing import write_file
from reviewdesk.warehouse.release_events import add_releases
from reviewdesk.warehouse.versions import Version

# Steps that may be as large as the lake, and are cheap to work out again.
VIEWS = ("reviews", "outcomes", "weighted_cases")
WAY_OUT = "Nothing was published, and the lake has lost nothing. Try `reviewdesk run --rebuild`."
CHECK_RESULTS = pa.schema(
    {"run": pa.int64()}
    | dict.fromkeys(["table_name", "tool", "check_name", "observed"], pa.string())
    | {"passed": pa.bool_()}
)


@contextmanager
def drafting(project: Project, run: Run) -> Iterator["Draft"]:
    """A version that no analyst sees. Unless it is published within the block, it is thrown away."""
    version = Version.draft(project.root)
    try:
        with scratch(project.work) as db:
            yield (draft := Draft(db, project, run, version))
    except FailedChecks as error:
        plan = draft.plan
        run.failed_checks, lines = list(map(asdict, draft.checker.failed)), [str(error), WAY_OUT]
        if new := [f"{batch.batch} ({batch.file})" for batch in plan.changed if batch.batch not in plan.retracted]:
            lines.append(f"If a batch is at fault, `reviewdesk retract` it. The latest: {', '.join(new[-3:])}.")
        raise ReviewdeskError("\n".join(lines)) from None
    finally:
        if Version.published(project.root) != version:
            version.discard()


class Draft:
    """In `db`, `new_<table>` holds the rows that this run built, and `<table>` those with the ones that it kept.

    `cases` is the exception: it holds the touched days only, so no query can read more of the history by mistake.
    """

    def __init__(self, db: Database, project: Project, run: Run, version: Version) -> None:
        self.db, self.project, self.run, self.version = db, project, run, version
        self.contracts = {table: contract_of(table, project.settings.slices) for table in sql.names()}
        self.checker = Checker(db, self.contracts, run.run, len(project.settings.classes))
        self.runs = read_runs(Lake(project.lake), run)

    def build(self, plan: Plan) -> Self:
        """Run the SQL."""
        self.plan, self.case_files = plan, dict(plan.manifest.case_files)
        db, settings, lake = self.db, self.project.settings, Lake(self.project.lake)
        with _naming("the lake"):
            if plan.base:
                db.execute(f"attach {literal(plan.base.twin)} as base (read_only)")
            db.execute("".join(sql.text(f"macros/{name}") for name in ("labels", "risk", "sums")))
            inputs.add_settings(db, settings)
            inputs.add_lake(db, lake, plan)
            days = [day for (day,) in db.execute("from touched_day order by day").fetchall()]
            self.run.status, self.run.days_rebuilt = "published", len(days)
            inputs.add_schedule(db, settings, days)
            inputs.add_desk(db, lake, settings, [batch for batch in plan.batches if batch.batch not in plan.retracted])
            inputs.add_ledgers(db, plan, runs := self.runs)
            alerts.add_inputs(db, settings, runs)
            inputs.add_explanations(db, lake)
            add_releases(db, lake)

        with self.checker.blaming_a_breach():
            for file in build_order(db):
                with _naming(f"sql/{file}.sql"):
                    self._build_file(file, days)
            with _naming("the alerts"):
                alerts.add_judged(db, settings, runs, read_acceptances(lake))
                for name in alerts.TABLES:
                    self._build_table(name)
            self.run.figures = records(db, "select * replace (day::varchar as day) from new_figures order by day")
        return self

    def check(self) -> Self:
        """Hold every table to its contract and its suite, and then build and check the table of those results."""
        with _naming("its suites"):
            self.checker.check([table for table in self.contracts if table != "checks"])
        results = [check for run in self.runs for check in run.failed_checks]
        results += map(asdict, self.checker.checks)
        create(self.db, "check_results", pa.Table.from_pylist(results, CHECK_RESULTS))
        with _naming("sql/checks.sql"):
            self._build_table("checks")
            self.checker.check(["checks"])
        return self

    def publish(self) -> Version:
        files = [file for _, files in sorted(self.case_files.items()) for file in files]
        with _naming("its files"):
            write_file(self.db, self.version, self.contracts, files)
        self.version.publish(replace(self.plan.manifest, case_files=self.case_files))
        return self.version

    def _build_file(self, file: str, days: list[date]) -> None:
        folder, _, name = file.rpartition("/")
        if name == "cases":
            self._build_cases(days)
        elif folder == "sums":
            self.db.execute(f"create table new_{name} as {sql.text(file)}")
            self._join_kept(name, "day")
        elif folder == "steps":
            self.db.execute(f"create {'view' if name in VIEWS else 'table'} {name} as {sql.text(file)}")
        elif name not in ("checks", *alerts.TABLES):
            self._build_table(name)

    def _build_table(self, name: str) -> None:
        contract, query = self.contracts[name], sql.text(name)
        if contract.parameters:
            self.db.execute(f"create macro {name}({', '.join(contract.parameters)}) as table {query}")
            query = f"from {name}({', '.join(contract.parameters.values())})"
        self.db.execute(f"create table new_{name} as {query}")
        self.checker.built.append(name)
        if not contract.parameters:
            self._join_kept(name, contract.replaced_by, contract.key)

    def _join_kept(self, name: str, replaced_by: str | None, key: list[str] | None = None) -> None:
        """The new rows, and those of the previous version that this run neither touched nor built again."""
        query = f"from new_{name}"
        if self.plan.base and replaced_by:
            query += f" union all from base.{name} as kept anti join touched_{replaced_by} using ({replaced_by})"
            if key:
                same = " and ".join(f"kept.{column} is not distinct from built.{column}" for column in key)
                query += f" anti join new_{name} as built on {same}"
        self.db.execute(f"create view {name} as {query}")

    def _build_cases(self, days: list[date]) -> None:
        """Write the touched days anew: their touched cases from the lake, and their others as they were."""
        root, db, names = self.project.root, self.db, self.project.settings.slices
        slices = "".join(f", slices[{literal(name)}] as {identifier(name)}" for name in names)
        query = f"select * exclude (slices) {slices} from ({sql.text('cases')})"
        if old := [root / file for day in days for file in self.case_files.pop(str(day), [])]:
            query += f" union all from {parquet(old)} anti join touched_case_id using (case_id)"
        written = write_by_day(self.version.cases, self.checker.stream("cases", query))
        self.case_files |= {str(day): list(map(self.project.relative, paths)) for day, paths in written.items()}
        if written:
            open_files(db, "new_cases", list(chain(*written.values())))
        else:
            db.execute(f"create view new_cases as from ({query}) limit 0")
        # The other queries get the slices in one column, so that a slice's name can never be taken for one of theirs.
        ours = ", ".join(contract_of("cases").columns)
        packed = ", ".join(f"{literal(name)}: coalesce({identifier(name)}, '(none)')" for name in ["device", *names])
        db.execute(f"""
            create table small_devices as {sql.text("queries/small_devices")};
            create view packed_cases as select {ours}, {{{packed}}} as slices from new_cases;
            create view cases as {sql.text("queries/pooled_cases")}
        """)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise ReviewdeskError(f"The warehouse could not be built from {place}: {error}\n{WAY_OUT}") from error
