"""A release build's steps, in order. `build` runs each as a Prefect task, and `launch` as a plain call."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reviewdesk.flows.step import Step
from reviewdesk.project import Project
from reviewdesk.release.builder import Build


def build_steps(project: Project, options: dict[str, Any], step: Step) -> dict[str, Any]:
    with TemporaryDirectory(prefix="reviewdesk-build-") as folder:
        build = step("check inputs", lambda: Build(project, Path(folder), **options))
        step("calibrate", build.calibrate, retry=True)
        step("choose threshold", build.choose_threshold, retry=True)
        if not build.conflict:
            step("choose precision", build.choose_precision, retry=True)
            step("test", build.test)
        return step("package and report", build.package)
