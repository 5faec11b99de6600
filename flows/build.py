"""A release build as a Prefect flow: the entry point of its deployment in `prefect.yaml`."""

from typing import Any

from prefect import flow

from reviewdesk.flows.build_steps import build_steps
from reviewdesk.flows.tracking import as_task, record_summary
from reviewdesk.project import Project

SUMMARY = ("status", "release", "certified", "temperature", "threshold", "conflict", "notes", "report")


@flow(name="reviewdesk-build", persist_result=False)
def build(
    project: str = ".",
    model: str | None = None,
    cases_per_day: float | None = None,
    empirical: bool = False,
    revision: str | None = None,
    selection_score: bool = False,
) -> dict[str, Any]:
    """Calibrate, choose a threshold, test and package a candidate. A conflict completes the run too.

    `model` is a path from the project's folder.
    """
    options = {
        "model": model,
        "cases_per_day": cases_per_day,
        "empirical": empirical,
        "revision": revision,
        "selection_score": selection_score,
    }
    result = build_steps(Project(project), options, as_task)
    record_summary("reviewdesk-build", {key: result[key] for key in SUMMARY})
    return result
