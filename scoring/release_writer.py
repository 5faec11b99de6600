"""Write a release's folder: its manifest, its checked model if it has one, and its golden test."""

import platform
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from reviewdesk.errors import UsageError
from reviewdesk.files import sha256, sync
from reviewdesk.scoring import fixed_scores
from reviewdesk.scoring.expected_scores import Expected
from reviewdesk.scoring.manifest import DRAFT, MODEL_FILE, Manifest, write_manifest
from reviewdesk.scoring.policy import as_matrix
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.scoring.release import Release

RECORDED_PACKAGES = ("reviewdesk", "torch", "numpy", "scipy", "pyarrow", "pillow", "pillow-heif", "pypdfium2")


def write_release(
    releases: Path, manifest: Manifest, model: Path | None = None, fast: bool = False, expected: Expected | None = None
) -> Release:
    """Package a release in a new folder of `releases`, atomically. The caller must hold the project's lock.

    `fast` enables this machine's lower precision, with a margin from the fixed batch alone. With `expected`, the
    model is refused unless it gives those scores.
    """
    draft = releases / DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        if model is not None:
            manifest = _add_model(draft, manifest, model, fast, expected)
        else:
            fixed_scores.record(draft, manifest.policy)
        paths = sorted(draft.rglob("*"))
        files = {path.relative_to(draft).as_posix(): sha256(path) for path in paths if path.is_file()}
        folder = releases / write_manifest(draft, replace(manifest, versions=_versions(), files=files))
        for path in (*draft.rglob("*"), draft):
            sync(path)
        draft.rename(folder)
        sync(releases)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Release(folder)


def _versions() -> dict[str, str]:
    """A GPU worker may lack some of the packages, and may run reviewdesk without installing it."""
    from importlib import metadata

    versions = {"python": platform.python_version()}
    for name in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _add_model(folder: Path, manifest: Manifest, source: Path, fast: bool, expected: Expected | None) -> Manifest:
    from reviewdesk.scoring import fixed_batch
    from reviewdesk.scoring.archive import check_portable
    from reviewdesk.scoring.model import load_model
    from reviewdesk.scoring.precision import try_lower_precision
    from reviewdesk.scoring.proof import prove

    if not source.is_file():
        raise UsageError(
            f"{source} is not a file. Give --model a torch.export archive, such as `reviewdesk train` writes."
        )
    shutil.copyfile(source, folder / MODEL_FILE)
    check_portable(folder / MODEL_FILE, str(source))
    model = load_model(folder / MODEL_FILE, Preprocessing(**manifest.preprocessing), len(manifest.classes), str(source))
    decisions = fixed_batch.record(folder, model, manifest)
    if decisions["logits"].null_count == len(decisions):
        raise UsageError(f"{source} gives NaN or infinite logits for every test image. Check its weights, and [model].")
    outputs = as_matrix(decisions["logits"].drop_null(), len(manifest.classes))
    if (outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, rtol=0, atol=0.01):
        raise UsageError(
            f"{source} returns numbers that lie between 0 and 1 and sum to 1, so they are probabilities, and a second "
            "softmax would distort every confidence. Export the model without its final softmax."
        )
    if expected is not None:
        manifest = replace(manifest, preprocessing_proof=prove(model, expected, manifest.scaled_decoding))
    return try_lower_precision(model, manifest) if fast else manifest
