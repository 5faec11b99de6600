"""Record each look (interim analysis) at the production sample. All models and releases share one alpha budget."""

import hashlib
import json
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

import numpy as np

from reviewdesk.lake import Lake
from reviewdesk.lake.releases import PRODUCTION_LOOKS
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.stats.alpha_spending import Look, checkpoints, information, next_look, overlap

if TYPE_CHECKING:
    from reviewdesk.release.production_source import ProductionSource
    from reviewdesk.release.search import Search


def record_look(project: Project, source: "ProductionSource", search: "Search", model: str) -> Record:
    """Spend a part of the budget. The record is written before the test, so that an interrupted build counts too.

    A look spends little alpha only if the last one tested the same model and limits, on much the same days.
    """
    hypothesis = [model, search.limits.model_dump(), search.scale.by_device, source.rates.miss_rate]
    lake, key = Lake(project.lake), hashlib.sha256(json.dumps(hypothesis).encode()).hexdigest()[:16]
    cases = search.cases
    parts = information(cases.weight, cases.errors, search.limits.max_risk)
    days = search.population["day"].to_numpy()[cases.position]
    with project.lock():
        last, correlation = lake.latest(PRODUCTION_LOOKS), 0.0
        if last and last["hypothesis"] == key:
            shared = parts[(days >= np.datetime64(last["first_day"])) & (days <= np.datetime64(last["last_day"]))].sum()
            correlation = overlap(last["information"], shared, parts.sum())
        record = {
            "look": last["look"] + 1 if last else 1,
            "at": datetime.now(UTC).isoformat(),
            "hypothesis": key,
            "first_day": str(source.days[0]),
            "last_day": str(source.days[-1]),
            "information": float(parts.sum()),
            **planned_look(project, source.days, last, correlation)._asdict(),
        }
        lake.append(PRODUCTION_LOOKS, record)
    return record


def planned_look(project: Project, days: list[date], last: Record | None, correlation: float = 0.0) -> Look:
    """The nightly advice may have been read at each checkpoint, so those that no look followed are charged as looks."""
    unrecorded = max(len(unseen_checkpoints(days, last)) - 1, 0)
    earlier = Look(last["alpha"], last["left"]) if last else None
    return next_look(1 - project.settings.policy.assurance, earlier, correlation, unrecorded)


def unseen_checkpoints(days: list[date], last: Record | None) -> list[date]:
    return [days[count - 1] for count in checkpoints(len(days)) if not last or str(days[count - 1]) > last["last_day"]]
