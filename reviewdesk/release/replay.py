"""What a release would have done on recent traffic: beside the active one, or for the desk's staffing."""

import math
from typing import Any

from reviewdesk.capacity.recent_traffic import Traffic, recent_traffic
from reviewdesk.capacity.redeciding import redecide
from reviewdesk.capacity.rescoring import SAMPLE
from reviewdesk.capacity.roster import read_roster
from reviewdesk.capacity.staffing import plan_staff
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.database import Database, scratch
from reviewdesk.errors import UsageError
from reviewdesk.lake.releases import active_release, check_classes
from reviewdesk.project import Project
from reviewdesk.release.registry import find_release
from reviewdesk.scoring.release import Release

FLIPS = ("newly_accepted", "newly_referred", "class_changed")
MOST_VOLUME = 10_000


def replay(project: Project, name: str, sample: int = SAMPLE) -> dict[str, Any]:
    """Flips, coverage and desk load under both. With no active release, the stored decisions stand for it."""
    candidate, active = _usable(project, name), active_release(project)
    with scratch(project.work) as db:
        traffic = _traffic(db, project)
        decided = redecide(db, project, traffic, candidate, active, sample)
    roster, settings = read_roster(project), project.settings

    def figures(counts: dict[str, float]) -> dict[str, Any]:
        return {
            "cases": round(counts["cases"]),
            "coverage": {
                "active": counts["baseline"] / counts["cases"],
                "candidate": counts["candidate"] / counts["cases"],
            },
            **{flip: round(counts[flip]) for flip in FLIPS},
        }

    def desk(side: str) -> dict[str, Any]:
        arrivals = desk_arrivals(decided.under(side), settings)
        return Workload(arrivals, roster.capacity if roster else None, settings.desk).describe()

    by_device = {count: traffic.by_device(values).tolist() for count, values in decided.counts.items()}
    return {
        "release": candidate.id,
        "active_release": active.id if active else None,
        "traffic": traffic.describe(),
        "basis": decided.basis,
        **figures({count: sum(values) for count, values in by_device.items()}),
        "devices": {
            device: figures({count: values[place] for count, values in by_device.items()})
            for place, device in enumerate(traffic.devices)
        },
        "desk": {"active": desk("baseline"), "candidate": desk("candidate")},
    }


def staff(project: Project, volume: float = 1.0, release: str | None = None) -> dict[str, Any]:
    """The reviewers needed for `volume` times the recent traffic, as it was decided or as `release` would."""
    if not (math.isfinite(volume) and 0 < volume <= MOST_VOLUME):
        raise UsageError(
            f"--volume is {volume:g}. Give a factor over 0, up to {MOST_VOLUME:,}: 1.5 is half as much again."
        )
    candidate, basis = None if release is None else _usable(project, release), None
    with scratch(project.work) as db:
        traffic = _traffic(db, project)
        if candidate:
            decided = redecide(db, project, traffic, candidate, None)
            traffic, basis = decided.under("candidate"), decided.basis
    plan = plan_staff(project, traffic.times(volume))
    return {"volume": volume, "release": candidate.id if candidate else None, "basis": basis, **plan}


def _usable(project: Project, name: str) -> Release:
    release = find_release(project, name)
    check_classes(project, release)
    return release


def _traffic(db: Database, project: Project) -> Traffic:
    if (traffic := recent_traffic(db, project)) is None:
        raise UsageError("There is no traffic yet. Put cases in the inbox, and run `reviewdesk run`.")
    return traffic
