"""The ledger of runs."""

from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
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


class Ignored(TypedDict):
    """The inbox's files that are not read for one reason: hidden, temporary, marker or image."""

    reason: str
    files: int
    example: str


class RunFields(TypedDict):
    """A run as `run` and `status` return it."""

    run: int
    started_at: str
    as_of: str
    timezone: str
    status: str
    release: str | None
    batches_stored: int
    scored_on: list[str]
    days_rebuilt: int
    seconds: float | None
    message: str | None
    refused: list[Record]
    ignored: list[Ignored]
    failed_checks: list[Record]


@dataclass
class Run:
    """Filled in during the run, and appended to the ledger when it succeeds or fails."""

    run: int
    started_at: str
    as_of: str
    timezone: str
    status: str = "unchanged"
    release: str | None = None
    batches_stored: int = 0
    scored_on: list[str] = field(default_factory=list)  # the kinds of CPU or GPU that scored its images
    days_rebuilt: int = 0
    seconds: float | None = None
    message: str | None = None
    refused: list[Record] = field(default_factory=list)
    ignored: list[Ignored] = field(default_factory=list)
    failed_checks: list[Record] = field(default_factory=list)
    figures: list[Record] = field(default_factory=list)  # new daily figures, from which `restatements` is built

    @property
    def day(self) -> date:
        """The local date of `as_of`. The days before it are complete."""
        return datetime.fromisoformat(self.as_of).date()

    def brief(self) -> RunFields:
        return cast(RunFields, {name: getattr(self, name) for name in RunFields.__annotations__})


def read_runs(lake: Lake, current: Run | None = None) -> list[Run]:
    """All runs in order, ending with `current` if one is under way.

    A run that did not start between its two neighbours had a wrong clock. It is given the next run's times, so that
    its batches, refusals and failures count for that night.
    """
    runs = [Run(**record) for record in lake.records("runs")] + ([current] if current else [])
    starts = ["", *(run.started_at for run in runs)]  # ISO 8601 in UTC, which sorts as text
    for index, (before, run, after) in enumerate(zip(starts, runs, runs[1:], strict=False)):
        if before <= after.started_at and not before <= run.started_at <= after.started_at:
            runs[index] = replace(run, started_at=after.started_at, as_of=after.as_of, timezone=after.timezone)
    return runs


def is_backdated(runs: list[Run]) -> bool:
    """Whether the last of these runs is for an earlier day than one before it, by `--as-of` or by a slow clock.

    Runs that started later than it by the clock are ignored, except the latest, so a fast clock has no lasting effect.
    """
    *earlier, last = runs
    compared = [run for run in earlier if run.started_at <= last.started_at] + earlier[-1:]
    return any(last.day < run.day for run in compared if run.status != "failed")


def failure_message(error: BaseException) -> str:
    if not isinstance(error, Exception):  # Ctrl-C, or Prefect's signal
        return "The run was cancelled. Nothing is lost, and the next run resumes its work."
    return str(error) or type(error).__name__


def last_run(lake: Lake) -> Run | None:
    record = lake.latest("runs")
    return Run(**record) if record else None


def latest_time(lake: Lake) -> datetime:
    """Now, or the last run's start if that is later, so that a slow clock does not put good rows in the future."""
    now, run = datetime.now(UTC), last_run(lake)
    return max(now, datetime.fromisoformat(run.started_at)) if run else now
