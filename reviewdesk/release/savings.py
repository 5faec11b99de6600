"""Whether a build from production would save the desk work. It reads only daily sums, so every night can ask."""

from statistics import NormalDist
from typing import TypedDict

from reviewdesk import sql
from reviewdesk.database import Database
from reviewdesk.holds.summary import summarize_holds
from reviewdesk.lake import Lake
from reviewdesk.lake.holds import holds_in_force
from reviewdesk.lake.releases import PRODUCTION_LOOKS, active_release_id
from reviewdesk.project import Project
from reviewdesk.release.looks import planned_look, unseen_checkpoints
from reviewdesk.release.production_days import daily_sums, default_since, read_days

RECENT_DAYS = 28
MIN_HOURS, MIN_COVERAGE = 1, 0.005  # hours saved a week, and coverage gained, that are worth a release


class Saving(TypedDict):
    hours_a_week: float
    coverage: float
    coverage_then: float
    risk_then: float
    threshold: float


def possible_saving(project: Project) -> Saving | None:
    """An estimate, for one threshold and without the device check. It records no look.

    Advising a build on the first night that looks good would be optional stopping. So the sample is read only up to
    its latest checkpoint, and a build spends alpha for each earlier checkpoint.
    """
    with daily_sums(project) as db:
        return _saving(project, db) if db else None


def _saving(project: Project, db: Database) -> Saving | None:
    active, history, settings = active_release_id(project), read_days(project), project.settings
    if history.open_incident or not any(active in names for names in history.releases.values()):
        return None
    days, last = history.since(default_since(project, history)), Lake(project.lake).latest(PRODUCTION_LOOKS)
    if not (unseen := unseen_checkpoints(days, last)):
        return None
    parameters = {
        "first_day": days[0],
        "last_day": unseen[-1],
        "z": -NormalDist().inv_cdf(planned_look(project, days, last).alpha),
        "max_risk": settings.policy.max_risk,
        "release": active,
        "recent_since": days[-RECENT_DAYS:][0],
    }
    query = sql.text("queries/production/saving").format(confidence_steps=sql.text("steps/confidence_steps"))
    if not (rows := db.execute(query, parameters).fetchall()):
        return None
    threshold, risk, recent_days, cases, accepted, accepted_then = rows[0]
    spared = (accepted_then - accepted) * (1 - settings.audit.rate)
    hours = spared * 7 / recent_days / settings.desk.cases_per_reviewer_hour
    if hours < MIN_HOURS or accepted_then - accepted < MIN_COVERAGE * cases or _has_hold_over_target(project):
        return None
    return {
        "hours_a_week": hours,
        "coverage": accepted / cases,
        "coverage_then": accepted_then / cases,
        "risk_then": risk,
        "threshold": threshold,
    }


def _has_hold_over_target(project: Project) -> bool:
    """The sums leave out withheld cases. A build counts them, and would end in a conflict or a stricter threshold."""
    holds, reviewed = summarize_holds(project, holds_in_force(project)), project.settings.policy.always_review
    return any(hold["verdict"] == "keep" and hold["device"] not in reviewed for hold in holds)
