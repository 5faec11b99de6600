"""Place and lift a hold. Each is one record in the lake's `holds` ledger."""

from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from reviewdesk.errors import UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.holds import DEVICE, HOLDS, Hold, read_holds
from reviewdesk.lake.runs import last_run
from reviewdesk.names import fold
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.warehouse.refresh import refresh_warehouse


def add_hold(
    project: Project, slice: str, value: str, note: str | None = None, recall_since: date | None = None
) -> Hold:
    """Refer the cases that have this value from the next run on. The slice `device` holds a device."""
    settings = project.settings
    slice, value = subject_of(project, slice, value)
    if recall_since and recall_since > datetime.now(ZoneInfo(settings.timezone)).date():
        raise UsageError(f"--recall-since {recall_since} is in the future. Give the day on which the fault began.")
    since = recall_since.isoformat() if recall_since else None
    with project.lock():
        lake, holds = Lake(project.lake), read_holds(project)
        for other in holds:
            recalls_more = since and since < (other.recall_since or date.max.isoformat())
            if (other.slice, other.value, other.lifted_at) == (slice, value, None) and not recalls_more:
                raise UsageError(f"Hold {other.hold_id} is already on {other.subject}. See `reviewdesk hold list`.")
        run, expiry = last_run(lake), timedelta(days=settings.desk.expire_days)
        hold = Hold(
            hold_id=len(holds) + 1,
            slice=slice,
            value=value,
            note=note,
            placed_at=datetime.now(UTC).isoformat(),
            placed_after=_last_batch(lake),
            recall_since=since,
            expired_before=(datetime.fromisoformat(run.as_of) - expiry).isoformat() if run else None,
        )
        lake.append(HOLDS, {"action": "add"} | {key: each for key, each in asdict(hold).items() if "lift" not in key})
        refresh_warehouse(project, "holds")
    return hold


def lift_hold(project: Project, hold_id: int, note: str | None = None) -> Hold:
    """End a hold. Cases that it referred stay referred, and those that it only recalled leave the worklist."""
    with project.lock():
        lake, holds = Lake(project.lake), read_holds(project)
        if not 1 <= hold_id <= len(holds):
            raise UsageError(f"There is no hold {hold_id}. `reviewdesk hold list` gives their ids.")
        if holds[hold_id - 1].lifted_at is None:
            lifted = {"lifted_at": datetime.now(UTC).isoformat(), "lifted_after": _last_batch(lake), "lift_note": note}
            lake.append(HOLDS, {"action": "lift", "hold_id": hold_id, **lifted})
            refresh_warehouse(project, "holds")
    return read_holds(project)[hold_id - 1]


def subject_of(project: Project, slice: str, value: str) -> tuple[str, str]:
    """The slice and the value as the tables spell them."""
    settings = project.settings
    known = {fold(name): name for name in [*settings.slices, DEVICE]}
    if (name := known.get(fold(slice))) is None:
        raise UsageError(
            f'"{slice}" is not a slice of this project, which has {", ".join(known.values())}. To hold by another '
            f"column, add it to `slices` in {SETTINGS_FILE}."
        )
    if not (value := value.strip()):
        raise UsageError(f"The {name} to hold is empty. Give it as the `cases` table has it.")
    return name, settings.device_of(value) if name == DEVICE else value


def _last_batch(lake: Lake) -> int:
    record = lake.latest("batches")
    return record["sequence"] if record else 0
