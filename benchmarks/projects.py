"""Projects for the scoring benchmarks. A row is `exact`, `scaled` or `reference`."""

import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from processes import WORK
from scans import REFERENCE, RESNET, exported

import reviewdesk
from reviewdesk.project import Project, init
from reviewdesk.release.registry import activate
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release_writer import write_release


@cache
def template(row: str) -> Path:
    """An empty project with the row's release."""
    manifest: Manifest = {"exact": RESNET, "reference": REFERENCE}.get(row, replace(RESNET, decoding="scaled"))
    shutil.rmtree(root := WORK / f"scoring-{row}", ignore_errors=True)
    init(root)
    project = Project(root)
    with project.lock():
        release = write_release(project.releases, manifest, exported(manifest))
        activate(project, release, "adopt")
    print(f"{row}: {release.manifest.decoding} decoding, {release.manifest.precision}")
    return root


def new_project(row: str, receipts: Path) -> Path:
    shutil.rmtree(project := WORK / "scoring", ignore_errors=True)
    shutil.copytree(template(row), project)
    shutil.copy(receipts, project / "inbox/receipts")
    return project


def stored_logits(project: Path) -> np.ndarray:
    with reviewdesk.connect(project) as warehouse:
        return np.array(
            [logits for (logits,) in warehouse.execute("select logits from cases order by case_id").fetchall()]
        )
