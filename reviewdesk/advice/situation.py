"""What the rules of advice read, and the helpers that they share."""

from dataclasses import dataclass, field
from functools import cached_property

from reviewdesk.alerts.daily_counts import POOL
from reviewdesk.database import Database, identifier, records
from reviewdesk.lake.holds import DEVICE, Hold, holds_in_force
from reviewdesk.lake.runs import Run
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.runs.steps import Advice, Step, Subject
from reviewdesk.wording import shell_command


@dataclass(frozen=True)
class Situation:
    project: Project
    run: Run
    db: Database  # the published warehouse
    # The slice and value of each hold that an earlier rule advised, with the days on which it was costed.
    advised_holds: dict[tuple[str, str], int] = field(default_factory=dict)
    advised_fixes: set[tuple[str, str]] = field(default_factory=set)  # slices and values that a step says to fix

    @cached_property
    def incidents(self) -> list[Record]:
        """The open ones, the oldest first."""
        return records(self.db, "from alerts where resolved_on is null order by opened_on, kind, device")

    @cached_property
    def holds(self) -> list[Hold]:
        return holds_in_force(self.project)

    def of_kind(self, *kinds: str) -> list[Record]:
        return [incident for kind in kinds for incident in self.incidents if incident["kind"] == kind]


def advise(
    kind: str,
    action: str,
    *reasons: str | None,
    command: list[str],
    incident: Record | None = None,
    changes: Subject | None = None,
) -> Advice:
    """`command` has the words that follow `reviewdesk`."""
    step = Step(
        kind=kind,
        action=action,
        reason=" ".join(filter(None, reasons)),
        command=shell_command(*command),
        alert_id=incident["alert_id"] if incident else None,
    )
    return Advice(step, changes)


def culprits(incident: Record) -> list[tuple[str, str]]:
    """The slice value that accounts for an incident, and then its device, each as a slice's name and a value."""
    named = [(incident["slice"], incident["slice_value"]), (DEVICE, incident["device"])]
    return [(name, value) for name, value in named if value is not None and (name, value) != (DEVICE, POOL)]


def show_cases(incident: Record) -> list[str]:
    """The command for an incident's cases. All their columns would not fit a terminal."""
    named = identifier(incident["slice"]) if incident["slice"] not in (None, DEVICE) else None
    columns = ["case_id", "device", named, incident["photo_property"], "predicted_class", "true_class", "image"]
    return ["query", incident["query"].replace("*", ", ".join(filter(None, columns)), 1)]
