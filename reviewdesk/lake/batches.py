"""The ledgers of batches and retractions."""

from bisect import bisect
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from reviewdesk.errors import UsageError
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import CASE_INPUTS, Project


class Draw(NamedTuple):
    """The audit draw on a batch's accepted cases of one local day and device. Device "" pools the smallest."""

    day: str
    device: str
    accepted: int
    probability: float


@dataclass(frozen=True)
class Batch:
    """One version of one input file. Its record in the `batches` ledger is what commits it.

    Rows that had to wait are committed later, by further records with the same `batch` and a higher `part`.
    """

    batch: str  # its id: `digest`, unless the file has partition folders or another batch has that id
    sequence: int  # its position in the ledger: of two rows with one key, the earlier wins
    kind: str
    file: str
    stored_at: str
    rows: int  # in its dataset's file
    repeats: int  # of those, how many repeat an earlier key
    bad_rows: int
    unanswered: int  # review rows with no label yet, which are not read
    related: list[int]  # the earlier batches that have a row for a case of those rows
    draws: list[Draw]
    size: int  # of the file, in bytes
    completes: list[str]  # batches that were this file truncated inside a row; they count as retracted
    digest: str = ""  # the start of the file's SHA-256; in format version 1, that is `batch`
    run: int | None = None  # the run that stored it; format version 1 did not record it
    format_version: int = 1  # in version 1, `raw` holds every column of the file, so it is never published
    timezone: str | None = None  # in which times without an offset were read; format version 1 did not record it
    referenced: int = 0  # rows that equal a stored one, and are kept as references to it
    origins: list[int] = field(default_factory=list)  # the batches that store those
    erased: int = 0  # rows of cases that had been erased, which are not stored
    waiting: int = 0  # rows that still wait after this part
    first_seen: str | None = None  # by the clock, which unlike `stored_at` can go back
    part: int = 0
    classes: list[str] | None = None  # of its longest logits; None if it has none, and in format version 1
    slices: list[str] | None = None  # those that were listed when it was read; format version 1 did not record them

    @property
    def has_cases(self) -> bool:
        return self.kind in CASE_INPUTS

    @property
    def name(self) -> str:
        """The name of its Parquet files."""
        return f"{self.batch}-{self.part}" if self.part else self.batch


@dataclass(frozen=True)
class Refusal:
    """A file that was not stored. Nothing of it is in the lake, so the next run tries it again."""

    batch: str
    kind: str
    file: str
    message: str


def read_batches(lake: Lake) -> list[Batch]:
    return lake.objects("batches", _batch)


def _batch(record: Record) -> Batch:
    record["draws"] = [Draw(*draw) for draw in record["draws"]]
    record["digest"] = record.get("digest") or record["batch"]
    return Batch(**record)


def still_waiting(batches: list[Batch], retracted: set[str]) -> list[Batch]:
    """The latest part of each batch that has waiting rows, in the order in which the batches came."""
    latest = {batch.batch: batch for batch in batches}
    return [batch for batch in latest.values() if batch.waiting and batch.batch not in retracted]


def read_without(name: str, batches: list[Batch], retracted: set[str]) -> list[Batch]:
    """The batches of cases that may have been read before this slice was listed, and have not been read again since."""
    cases = [b for b in batches if b.has_cases and b.batch not in retracted and not b.part]
    files = {batch.file for batch in cases if name in (batch.slices or ())}
    digests = {batch.digest for batch in cases if name in (batch.slices or ())}
    return [batch for batch in cases if batch.file not in files and batch.digest not in digests]


def read_timezones(lake: Lake, batches: list[Batch]) -> list[str]:
    """The zone in which each batch was read. For format version 1, it is the project's at the batch's run."""
    runs = lake.records("runs") if any(batch.timezone is None for batch in batches) else []
    zones = sorted((run["started_at"], run["timezone"]) for run in runs) or [("", "UTC")]
    return [batch.timezone or zones[max(bisect(zones, (batch.stored_at,)) - 1, 0)][1] for batch in batches]


def next_timestamp(batches: list[Batch]) -> datetime:
    """The time now, or just after the latest batch's if the clock has gone back since."""
    latest = max((batch.stored_at for batch in batches), default=datetime.min.replace(tzinfo=UTC).isoformat())
    return max(datetime.now(UTC), datetime.fromisoformat(latest) + timedelta(microseconds=1))


def read_retracted(lake: Lake, batches: list[Batch] | None = None) -> set[str]:
    """The batches that the user retracted, and the truncated ones that a complete file has replaced."""
    withdrawn = _user_retractions(lake)
    active = [batch for batch in batches or read_batches(lake) if batch.batch not in withdrawn]
    return withdrawn.union(*(batch.completes for batch in active))


def files_of_rows(lake: Lake, ids: set[str]) -> list[str]:
    """The names of the files that hold these batches' rows, including those that they inherit from retracted ones."""
    batches = read_batches(lake)
    retracted, parts = read_retracted(lake, batches), [batch for batch in batches if batch.batch in ids]
    origins = (batches[origin - 1] for origin in set().union(*(part.origins for part in parts)))
    return [batch.name for batch in parts] + [batch.name for batch in origins if batch.batch in retracted]


def _user_retractions(lake: Lake) -> set[str]:
    return {record["batch"] for record in lake.records("retractions")}


def retract(project: Project, batch_id: str) -> Batch:
    """Withdraw a batch from the next run on. A prefix of its id is enough. Idempotent."""
    with project.lock():
        lake = Lake(project.lake)
        wanted = batch_id.strip().lower()
        found = [batch for batch in read_batches(lake) if batch.batch.startswith(wanted) and not batch.part]
        if len(found) != 1 or len(wanted) < 6:
            raise UsageError(
                f'"{batch_id}" is not the id of a stored batch. '
                'List them with: reviewdesk query "select batch, file, status from batches"'
            )
        if found[0].batch not in _user_retractions(lake):
            lake.append("retractions", {"batch": found[0].batch, "at": datetime.now(UTC).isoformat()})
        return found[0]
