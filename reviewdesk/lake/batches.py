"""The ledgers of batches and retractions."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from reviewdesk.errors import UsageError
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project


class Draw(NamedTuple):
    """The audit draw on a batch's accepted cases of one local day and device. Device "" pools the smallest."""

    day: str
    device: str
    accepted: int
    probability: float


@dataclass(frozen=True)
class Batch:
    """One version of one input file. Its record in the `batches` ledger is what commits it."""

    batch: str  # its id: `digest`, unless the file has partition folders or another batch has that id
    sequence: int  # its position in the ledger: of two rows with one key, the earlier wins
    kind: str
    file: str
    stored_at: str
    rows: int  # good rows, all of which are in the lake
    repeats: int  # of those, how many repeat an earlier key
    bad_rows: int
    unanswered: int  # review rows with no label yet, which are not read
    related: list[int]  # the earlier batches that share a case with this one
    draws: list[Draw]
    size: int  # of the file, in bytes
    completes: list[str]  # batches that were this file truncated inside a row; they count as retracted
    digest: str = ""  # the start of the file's SHA-256; in format version 1, that is `batch`
    run: int | None = None  # the run that stored it; format version 1 did not record it
    format_version: int = 1  # in version 1, `raw` holds every column of the file, so it is never published


@dataclass(frozen=True)
class Refusal:
    """A file that was not stored. Nothing of it is in the lake, so the next run tries it again."""

    batch: str
    kind: str
    file: str
    message: str


def read_batches(lake: Lake) -> list[Batch]:
    records = lake.records("batches")
    for record in records:
        record["draws"] = [Draw(*draw) for draw in record["draws"]]
    return [Batch(**record) for record in records]


def next_timestamp(batches: list[Batch]) -> datetime:
    """The time now, or just after the latest batch's if the clock has gone back since."""
    latest = max((batch.stored_at for batch in batches), default=datetime.min.replace(tzinfo=UTC).isoformat())
    return max(datetime.now(UTC), datetime.fromisoformat(latest) + timedelta(microseconds=1))


def read_retracted(lake: Lake, batches: list[Batch] | None = None) -> set[str]:
    """The batches that the user retracted, and the truncated ones that a complete file has replaced."""
    withdrawn = _user_retractions(lake)
    active = [batch for batch in batches or read_batches(lake) if batch.batch not in withdrawn]
    return withdrawn.union(*(batch.completes for batch in active))


def _user_retractions(lake: Lake) -> set[str]:
    return {record["batch"] for record in lake.records("retractions")}


def retract(project: Project, batch_id: str) -> Batch:
    """Withdraw a batch from the next run on. A prefix of its id is enough. Idempotent."""
    with project.lock():
        lake = Lake(project.lake)
        wanted = batch_id.strip().lower()
        found = [batch for batch in read_batches(lake) if batch.batch.startswith(wanted)]
        if len(found) != 1 or len(wanted) < 6:
            raise UsageError(
                f'"{batch_id}" is not the id of a stored batch. '
                'List them with: reviewdesk query "select batch, file, status from batches"'
            )
        if found[0].batch not in _user_retractions(lake):
            lake.append("retractions", {"batch": found[0].batch, "at": datetime.now(UTC).isoformat()})
        return found[0]
