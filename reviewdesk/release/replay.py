"""`release replay`: a candidate beside the active release, on recent traffic."""

from typing import TypedDict

from reviewdesk.capacity.recent_traffic import TrafficFigures
from reviewdesk.capacity.redeciding import SAMPLE, redecide_release
from reviewdesk.capacity.roster import read_roster
from reviewdesk.capacity.workload import DeskFigures, Workload, desk_arrivals
from reviewdesk.lake.releases import active_release
from reviewdesk.project import Project
from reviewdesk.release.registry import usable_release


class DecisionChanges(TypedDict):
    cases: int
    coverage: dict[str, float]  # under the `active` release and the `candidate`
    newly_accepted: int
    newly_referred: int
    class_changed: int


class Replay(DecisionChanges):
    release: str
    active_release: str | None
    traffic: TrafficFigures
    basis: dict[str, int]
    devices: dict[str, DecisionChanges]
    desk: dict[str, DeskFigures]


def replay(project: Project, name: str, sample: int = SAMPLE) -> Replay:
    """Changed decisions, coverage and desk load. With no active release, the stored decisions are the baseline."""
    candidate, active = usable_release(project, name), active_release(project)
    decided = redecide_release(project, candidate, active, sample)
    traffic, roster, settings = decided.traffic, read_roster(project), project.settings
    capacity = roster.capacity if roster else None

    old, new = decided.cases["was_accepted"], decided.cases["accepted"]
    flags = (old, new, new & ~old, old & ~new, decided.cases["class_changed"])
    counts = [traffic.by_device(by_slot).tolist() for by_slot in (traffic.cases, *map(decided.estimate, flags))]
    return {
        "release": candidate.id,
        "active_release": active.id if active else None,
        "traffic": traffic.describe(),
        "basis": decided.basis,
        **_comparison(*map(sum, counts)),
        "devices": {device: _comparison(*own) for device, *own in zip(traffic.devices, *counts, strict=True)},
        "desk": {
            side: Workload(desk_arrivals(decided.accepting(accepted), settings), capacity, settings.desk).describe()
            for side, accepted in (("active", old), ("candidate", new))
        },
    }


def _comparison(
    cases: float, old: float, new: float, accepted: float, referred: float, changed: float
) -> DecisionChanges:
    return {
        "cases": round(cases),
        "coverage": {"active": old / cases, "candidate": new / cases},
        "newly_accepted": round(accepted),
        "newly_referred": round(referred),
        "class_changed": round(changed),
    }
