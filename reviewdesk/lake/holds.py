"""The ledger of holds: orders to refer a device's or a slice's cases for now, whatever the release says."""

from dataclasses import asdict, dataclass, replace

from reviewdesk.database import Database, create_from_records, identifier, literal
from reviewdesk.lake.store import Lake
from reviewdesk.names import fold
from reviewdesk.project import Project
from reviewdesk.settings import Settings

HOLDS = "holds"
DEVICE = "device"  # a device is held as a value of this slice
NO_VALUE = "(none)"  # what the tables call an empty slice
TYPES = (
    dict.fromkeys(["hold_id", "placed_after", "lifted_after"], "bigint")
    | dict.fromkeys(["slice", "value", "note", "placed_at", "lifted_at", "lift_note"], "varchar")
    | dict.fromkeys(["recall_since", "expired_before"], "varchar")
)


@dataclass(frozen=True)
class Hold:
    """It is in force for the batches after `placed_after`, up to `lifted_after`, so no clock has to be right."""

    hold_id: int
    slice: str
    value: str
    note: str | None
    placed_at: str
    placed_after: int  # the sequence number of the last batch before it
    recall_since: str | None  # a local date
    expired_before: str | None  # cases received before this time had left the worklist when it was placed
    lifted_at: str | None = None
    lifted_after: int | None = None
    lift_note: str | None = None

    @property
    def subject(self) -> str:
        """What is held, as messages name it."""
        return f"{DEVICE} {self.value}" if self.slice == DEVICE else f"{self.slice} = {self.value}"


def read_holds(project: Project) -> list[Hold]:
    """Every hold, oldest first, with its device or slice named as the settings now name it."""
    holds: dict[int, Hold] = {}
    slices = {fold(name): name for name in project.settings.slices}
    for record in Lake(project.lake).records(HOLDS):
        if record.pop("action") == "lift":
            holds[record["hold_id"]] = replace(holds[record["hold_id"]], **record)
        elif (hold := Hold(**record)).slice == DEVICE:
            holds[hold.hold_id] = replace(hold, value=project.settings.device_of(hold.value))
        else:
            holds[hold.hold_id] = replace(hold, slice=slices.get(fold(hold.slice), hold.slice))
    return list(holds.values())


def holds_in_force(project: Project) -> list[Hold]:
    return [hold for hold in read_holds(project) if hold.lifted_at is None]


def has_value(slice_name: str, value: str) -> str:
    """SQL for whether a row of the published `cases` has this value of a slice."""
    return f"coalesce({identifier(slice_name)}, {literal(NO_VALUE)}) = {literal(value)}"


def stage_holds(db: Database, holds: list[Hold], settings: Settings) -> None:
    """Create `ledger_holds`, and the variables that match a lake's row to one: `holds` and `device_names`."""
    names = settings.device_names
    db.execute("set variable device_names = map(?::varchar[], ?::varchar[])", [list(names), list(names.values())])
    create_from_records(db, "ledger_holds", list(map(asdict, holds)), TYPES)
    db.execute("set variable holds = (select coalesce(list(ledger_holds order by hold_id), []) from ledger_holds)")
