"""The release build. Its parameters are the options of `reviewdesk release build`."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.project import Project
from reviewdesk.release import builder
from reviewdesk.release.build_inputs import BuildOptions, check_inputs
from reviewdesk.release.results import BuildResult

SUMMARY = (
    "status",
    "release",
    "certified",
    "temperature",
    "threshold",
    "device_thresholds",
    "conflict",
    "notes",
    "report",
)


def _build(
    project: str = ".",
    model: str | None = None,
    cases_per_day: float | None = None,
    empirical: bool = False,
    revision: str | None = None,
    selection_score: bool = False,
    from_production: bool = False,
    since: date | None = None,
    scores: str | None = None,
) -> BuildResult:
    """Calibrate, choose a threshold, test and package a candidate. A conflict is a result, not a failure.

    `model` and `scores` are paths relative to the project's folder.
    """
    with TemporaryDirectory(prefix="reviewdesk-build-") as folder:
        options = BuildOptions(
            model, cases_per_day, empirical, revision, selection_score, from_production, since, scores
        )
        inputs = task("check inputs", check_inputs)(Project(project), Path(folder), options)
        calibrated = task("calibrate", builder.calibrate, retry=True)(inputs)
        candidate = task("choose threshold", builder.choose_threshold, retry=True)(inputs, calibrated)
        if not candidate.conflict:
            candidate = task("check production", builder.check_production, retry=True)(inputs, candidate)
        if not candidate.conflict:
            candidate = task("choose precision", builder.choose_precision, retry=True)(inputs, candidate)
            candidate = task("test", builder.evaluate_on_test)(inputs, candidate)
        return task("package and report", builder.package)(inputs, candidate)


run_build = Flow("build", _build, lambda result: {key: value for key, value in result.items() if key in SUMMARY})
__getattr__ = run_build.entry_point
