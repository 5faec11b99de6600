"""The steps to take: stored by the run that chose them, and read back less those that the user has taken since."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, TypedDict

from reviewdesk.alerts.kinds import MAX_ERROR_LENGTH
from reviewdesk.desk.state import open_state, state_file
from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import read_cache, write_cache
from reviewdesk.lake import Lake
from reviewdesk.lake.acceptances import read_acceptances
from reviewdesk.lake.holds import holds_in_force
from reviewdesk.lake.releases import ACTIVATIONS, BUILDS
from reviewdesk.lake.runs import Run, last_run
from reviewdesk.project import Project

FILE = "steps.json"
MAX_STEPS = 5


class Step(TypedDict):
    kind: str  # docs/alerts.md lists them
    action: str  # one sentence, in the imperative
    reason: str  # with the figures of the last run
    command: str  # quoted for the shell
    alert_id: str | None  # the incident that calls for it


class Subject(NamedTuple):
    """What taking a step changes. Once it has changed, the step is no longer advised."""

    name: Literal["file", "hold", "roster", "release", "adjudications"]
    which: Sequence[str] = ()  # the file's path, or the `slice=value` of each hold that would do


class Advice(NamedTuple):
    step: Step
    changes: Subject | None = None


def store_steps(project: Project, advice: list[Advice]) -> None:
    rows = [
        {"step": step, "changes": changes, "state": changes and _state(project, changes)} for step, changes in advice
    ]
    write_cache(project.work / FILE, {"steps": rows})


def read_steps(project: Project, run: Run | None = None) -> list[Step]:
    """The most urgent first. `run` is the run under way, if there is one."""
    lake = Lake(project.lake)
    accepted = {each.alert_id for each in read_acceptances(lake)}
    steps = [
        row["step"]
        for row in read_cache(project.work / FILE).get("steps", [])
        if row["step"]["alert_id"] not in accepted
        and (not row["changes"] or row["state"] == _state(project, Subject(*row["changes"])))
    ]
    if (run := run or last_run(lake)) and run.status == "failed":
        action, reason = (
            "Fix what stopped the last run, and run again.",
            f"It failed: {(run.message or '')[:MAX_ERROR_LENGTH]}",
        )
        steps.insert(0, Step(kind="rerun", action=action, reason=reason, command="reviewdesk run", alert_id=None))
    return steps[:MAX_STEPS]


def step_lines(step: Step) -> list[str]:
    """A step as `status` and notifications show it."""
    return [f"What to do first: {step['action']}", f"  {step['reason']}", f"  {step['command']}"]


def _state(project: Project, subject: Subject) -> str:
    state: object = None
    match subject.name:
        case "file" if (path := project.root / subject.which[0]).exists():
            state = path.stat().st_mtime_ns
        case "hold":
            state = [hold.hold_id for hold in holds_in_force(project) if f"{hold.slice}={hold.value}" in subject.which]
        case "roster":
            state = project.settings.desk.model_dump(include={"shifts", "cases_per_reviewer_hour", "max_wait_hours"})
        case "release":
            state = [Lake(project.lake).latest(ledger) for ledger in (ACTIVATIONS, BUILDS)]
        case "adjudications" if state_file(project).exists():
            with suppress(ReviewdeskError), open_state(project) as db:  # the run reports a damaged one
                query = "select max(finished_at) from assignments where task = 'adjudicate' and state = 'answered'"
                state = db.execute(query).fetchone()[0]
    return json.dumps(state, default=str)
