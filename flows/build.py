"""The release build. Its parameters are the options of `reviewdesk release build`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.project import Project
from reviewdesk.release import builder
from reviewdesk.release.results import BuildResult

SUMMARY = ("status", "release", "certified", "temperature", "threshold", "conflict", "notes", "report")


def _build(
    project: str = ".",
    model: str | None = None,
    cases_per_day: float | None = None,
    empirical: bool = False,
    revision: str | None = None,
    selection_score: bool = False,
) -> BuildResult:
    """Calibrate, choose a threshold, test and package a candidate. A conflict is a result, not a failure.

    `model` is a path relative to the project's folder.
    """
    with TemporaryDirectory(prefix="reviewdesk-build-") as folder:
        options = (model, cases_per_day, empirical, revision, selection_score)
        inputs = task("check inputs", builder.check_inputs)(Project(project), Path(folder), *options)
        calibrated = task("calibrate", builder.calibrate, retry=True)(inputs)
        candidate = task("choose threshold", builder.choose_threshold, retry=True)(inputs, calibrated)
        if not candidate.conflict:
            candidate = task("choose precision", builder.choose_precision, retry=True)(inputs, candidate)
            candidate = task("test", builder.evaluate_on_test)(inputs, candidate)
        return task("package and report", builder.package)(inputs, candidate)


run_build = Flow("build", _build, lambda result: {key: value for key, value in result.items() if key in SUMMARY})
__getattr__ = run_build.entry_point
