"""The ledger of runs."""

from dataclasses import dataclass, field

from reviewdesk.lake.store import Lake, Record


@dataclass(frozen=True)
class Check:
    run: int
    table_name: str
    tool: str
    check_name: str
    passed: bool
    observed: str | None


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

    def brief(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "figures"}


def read_runs(lake: Lake) -> list[Run]:
    return [Run(**record) for record in lake.records("runs")]


def last_run(lake: Lake) -> Run | None:
    record = lake.latest("runs")
    return Run(**record) if record else None
