"""Write a release's folder, load it, and decide with it. torch and Pillow are imported on the first image."""

import os
import platform
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.files import sha256, sync
from reviewdesk.names import plain_name
from reviewdesk.scoring import fixed_scores
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.expected_scores import Expected
from reviewdesk.scoring.manifest import MODEL_FILE, RESTORE, Manifest, read_manifest, write_manifest
from reviewdesk.scoring.photo_measures import MEASURES, Measures
from reviewdesk.scoring.policy import as_matrix
from reviewdesk.scoring.preprocessing import Preprocessing

if TYPE_CHECKING:
    from reviewdesk.scoring.decoders import Decoded
    from reviewdesk.scoring.images import ImageSource
    from reviewdesk.scoring.model import Model
    from reviewdesk.scoring.scorer import Scorer

FEW_IMAGES = 7  # less than a batch on any device

RECORDED_PACKAGES = ("reviewdesk", "torch", "numpy", "scipy", "pyarrow", "pillow", "pillow-heif", "pypdfium2")


class Release:
    """A frozen policy, and its model if it has one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id, self.manifest = read_manifest(folder)
        self.policy = self.manifest.policy
        self.model_revision = self.manifest.model_revision
        self.has_model = MODEL_FILE in self.manifest.files

    def __repr__(self) -> str:
        return f"<Release {self.id}>"

    @property
    def model(self) -> "Model":
        """The float32 model, loaded once, and only if it reproduces the fixed batch's decisions on this machine."""
        return self._scorer.exact[0]

    @property
    def _preprocessing(self) -> Preprocessing:
        return Preprocessing(**self.manifest.preprocessing)

    @cached_property
    def _scorer(self) -> "Scorer":
        if not self.has_model:
            raise UsageError(
                f"Release {self.id} has no model, so it cannot score images. "
                "Give it one with `reviewdesk release adopt --threshold X --model FILE`."
            )
        from reviewdesk.scoring.scorer import Scorer

        return Scorer(self.folder, self.manifest, self._preprocessing)

    def predict(
        self, image_paths: Iterable["ImageSource"], progress: Progress | None = None, online: bool = False
    ) -> pa.Table:
        """`logits`, `predicted_class`, `confidence`, `fallback` and the photo's measures, one row per image.

        The table's metadata says what it was `scored_on`. With `online`, a few images are scored with the least delay.
        """
        paths = _as_list(image_paths, "image_paths")
        if not paths:
            return self._predictions(np.empty((0, len(self.policy.classes))), [], [])
        from reviewdesk.scoring.decoders import decoding

        measures: list[Measures | None] = []

        def noting_measures(images: Iterator["Decoded"]) -> Iterator["Decoded"]:
            for image in images:
                measures.append(None if isinstance(image, str) else image.measures)
                yield image

        # The decoders work while the model loads.
        with decoding(paths, self._preprocessing, self.manifest.decoding == "scaled") as images:
            if online and len(paths) <= FEW_IMAGES:
                logits, fallbacks = self._scorer.score_few(list(noting_measures(images)))
            else:
                logits, fallbacks = self._scorer.score(paths, noting_measures(images), progress)
        table = self._predictions(logits, fallbacks, measures)
        return table.replace_schema_metadata({"scored_on": self._scorer.devices})

    def _predictions(
        self, logits: NDArray[np.floating], fallbacks: list[str | None], measures: list[Measures | None]
    ) -> pa.Table:
        table = self.policy.predict(logits, pa.array(fallbacks, pa.string()))
        for name in MEASURES:
            table = table.append_column(name, pa.array([row and getattr(row, name) for row in measures], pa.float64()))
        return table

    def decide(self, image_paths: Iterable["ImageSource"], devices: Iterable[str | None] | None = None) -> pa.Table:
        """`logits`, `predicted_class`, `confidence`, `decision`, `reason`, the photo's measures and `release`.

        `devices`, one per image, are matched against the release's `always_review`.
        """
        paths = _as_list(image_paths, "image_paths")
        names = None
        if devices is not None:
            names = pa.array(
                [plain_name(name or "") or "unknown" for name in _as_list(devices, "devices")], pa.string()
            )
            if len(names) != len(paths):
                raise UsageError(f"There are {len(paths)} images and {len(names)} devices. Give one device an image.")
        decisions = self.policy.decide(self.predict(paths, online=True), names)
        decisions = decisions.select([*decisions.drop_columns(MEASURES).column_names, *MEASURES])
        return decisions.append_column("release", pa.repeat(self.id, len(paths)))


def load_release(folder: str | os.PathLike[str]) -> Release:
    """The release in `folder`, after checking every file's hash."""
    release = Release(Path(folder).expanduser().absolute())
    for name, digest in release.manifest.files.items():
        if not (path := release.folder / name).is_file():
            raise ReviewdeskError(f"{path} is missing. {RESTORE}")
        if sha256(path) != digest:
            raise ReviewdeskError(f"{path} was changed after the release was made. {RESTORE}")
    return release


def write_release(
    releases: Path, manifest: Manifest, model: Path | None = None, fast: bool = False, expected: Expected | None = None
) -> Release:
    """Package a release in a new folder of `releases`, atomically. The caller must hold the project's lock.

    `fast` enables this machine's lower precision, with a margin from the fixed batch alone. With `expected`, the
    model is refused unless it gives those scores.
    """
    draft = releases / ".draft"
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
        manifest = replace(manifest, preprocessing_proof=prove(model, expected, manifest.decoding == "scaled"))
    return try_lower_precision(model, manifest) if fast else manifest


def _as_list(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | os.PathLike):
        raise UsageError(f"{name} must be a list. Write [{os.fspath(values)!r}].")
    if isinstance(values, bytes | bytearray | memoryview) or not isinstance(values, Iterable):
        raise UsageError(f"{name} must be a list, not {type(values).__name__}. Put a single one in brackets.")
    return values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
