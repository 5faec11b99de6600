"""What the rules of advice read, and the helpers that they share."""

import shlex
from dataclasses import dataclass
from functools import cached_property

from reviewdesk.alerts.daily_counts import POOL
from reviewdesk.database import Database, records
from reviewdesk.lake.holds import DEVICE, Hold, holds_in_force
from reviewdesk.lake.runs import Run
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.runs.steps import Advice, Step, Subject


@dataclass(frozen=True)
class Situation:
    project: Project
    run: Run
    db: Database  # the published warehouse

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
    command: list[str] | None = None,
    incident: Record | None = None,
    changes: Subject | None = None,
) -> Advice:
    """`command` has the words that follow `reviewdesk`."""
    step = Step(
        kind=kind,
        action=action,
        reason=" ".join(filter(None, reasons)),
        command=" ".join(map(_quoted, ["reviewdesk", *command])) if command else None,
        alert_id=incident["alert_id"] if incident else None,
    )
    return Advice(step, changes)


def culprits(incident: Record) -> list[tuple[str, str]]:
    """The slice value that accounts for an incident, and then its device, each as a slice's name and a value."""
    named = [(incident["slice"], incident["slice_value"]), (DEVICE, incident["device"])]
    return [(name, value) for name, value in named if value is not None and (name, value) != (DEVICE, POOL)]


def _quoted(word: str) -> str:
    """For a POSIX shell. SQL is full of single quotes, so it reads better in double ones where those are safe."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)
