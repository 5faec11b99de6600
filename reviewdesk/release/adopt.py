"""Record the policy that the user already runs, as an uncertified release."""

import math
import os
from pathlib import Path

from reviewdesk.errors import UsageError
from reviewdesk.project import Project
from reviewdesk.release.preprocessing_proof import read_expected
from reviewdesk.release.registry import activate, new_manifest
from reviewdesk.scoring.release import Release
from reviewdesk.scoring.release_writer import write_release


def adopt(
    project: Project,
    threshold: float,
    temperature: float = 1.0,
    model: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    fast: bool = False,
    selection_score: bool = False,
    expect: str | os.PathLike[str] | None = None,
) -> Release:
    """Package the policy with the project's `[model]` and `[policy]` settings, and make it active.

    `expect` is a table of images with the user's own scores, which the model must reproduce.
    """
    settings = project.settings
    if not math.isfinite(threshold):
        raise UsageError(f"--threshold is {threshold}. Give the lowest confidence that is accepted, such as 0.9.")
    if not 0 < temperature < math.inf:
        raise UsageError(f"--temperature is {temperature:g}. Give a number above 0; 1 leaves confidences as they are.")
    if not selection_score:
        _check_probability(threshold, len(settings.classes))
    elif model is not None or temperature != 1:
        raise UsageError(
            "--selection-score is for confidences that come in your logs and are used as they are. "
            f"Leave out either it or {'--temperature' if model is None else '--model'}."
        )
    if fast and model is None:
        raise UsageError("--fast changes how a model scores images. Add --model FILE, or leave it out.")
    if expect is not None and model is None:
        raise UsageError("--expect checks how a model scores images. Add --model FILE, or leave it out.")
    expected = None if expect is None else read_expected(project, Path(expect).expanduser(), temperature)
    manifest = new_manifest(
        project,
        threshold=float(threshold),
        temperature=float(temperature),
        selection_score=selection_score,
        model_revision=(revision or "").strip() or None,
        decoding="scaled" if fast else "full",
    )
    with project.lock():
        archive = None if model is None else Path(model).expanduser()
        release = write_release(project.releases, manifest, archive, fast, expected)
        activate(project, release, "adopt")
    return release


def _check_probability(threshold: float, classes: int) -> None:
    own_scale = "If your confidences have a scale of their own, add --selection-score."
    if threshold > 1:
        raise UsageError(
            f"--threshold {threshold:g} would refer every case, since a confidence is at most 1. "
            f"Write 90% as 0.9. {own_scale}"
        )
    if threshold <= 1 / classes:
        raise UsageError(
            f"--threshold {threshold:g} would accept every case: with {classes} classes, the predicted one always has "
            f"a probability of at least {1 / classes:.3g}. It may be a threshold on the positive class; give the "
            f"lowest confidence in the predicted class that is accepted, such as 0.9. {own_scale}"
        )
