"""The ledger of runs."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TypedDict, cast

from reviewdesk.lake.store import Lake, Record


@dataclass(frozen=True)
class Check:
    run: int
    table_name: str
    tool: str
    check_name: str
    passed: bool
    observed: str | None


class RunFields(TypedDict):
    """A run as `run` and `status` return it."""

    run: int
    started_at: str
    as_of: str
    timezone: str
    status: str
    release: str | None
    batches_stored: int
    days_rebuilt: int
    seconds: float | None
    message: str | None
    refused: list[Record]
    failed_checks: list[Record]


@dataclass
class Run:
    """Filled in as the run goes, and appended to the ledger when it ends, however it ends."""

    run: int
    started_at: str
    as_of: str
    timezone: str
    status: str = "unchanged"
    release: str | None = None
    batches_stored: int = 0
    days_rebuilt: int = 0
    seconds: float | None = None
    message: str | None = None
    refused: list[Record] = field(default_factory=list)
    failed_checks: list[Record] = field(default_factory=list)
    figures: list[Record] = field(default_factory=list)  # of the days whose headline figures it changed

    @property
    def day(self) -> date:
        """The local date of `as_of`. The days before it are complete."""
        return datetime.fromisoformat(self.as_of).date()

    def brief(self) -> RunFields:
        return cast(RunFields, {name: getattr(self, name) for name in RunFields.__annotations__})


def read_runs(lake: Lake) -> list[Run]:
    return [Run(**record) for record in lake.records("runs")]


def last_run(lake: Lake) -> Run | None:
    record = lake.latest("runs")
    return Run(**record) if record else None
