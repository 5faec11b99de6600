"""The release build. Its parameters are the options of `reviewdesk release build`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.project import Project
from reviewdesk.release.builder import Build

SUMMARY = ("status", "release", "certified", "temperature", "threshold", "conflict", "notes", "report")


def _build(
    project: str = ".",
    model: str | None = None,
    cases_per_day: float | None = None,
    empirical: bool = False,
    revision: str | None = None,
    selection_score: bool = False,
) -> dict[str, Any]:
    """Calibrate, choose a threshold, test and package a candidate. A conflict is a result, not a failure.

    `model` is a path relative to the project's folder.
    """
    with TemporaryDirectory(prefix="reviewdesk-build-") as folder:
        options = (model, cases_per_day, empirical, revision, selection_score)
        build = task("check inputs", Build)(Project(project), Path(folder), *options)
        task("calibrate", Build.calibrate, retry=True)(build)
        task("choose threshold", Build.choose_threshold, retry=True)(build)
        if not build.conflict:
            task("choose precision", Build.choose_precision, retry=True)(build)
            task("test", Build.test)(build)
        return task("package and report", Build.package)(build)


run_build = Flow("build", _build, lambda result: {key: value for key, value in result.items() if key in SUMMARY})
__getattr__ = run_build.entry_point
