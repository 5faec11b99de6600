"""Load a release, and decide with it. torch and Pillow are imported on the first image."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.files import sha256
from reviewdesk.names import plain_name
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.manifest import MODEL_FILE, RESTORE, read_manifest
from reviewdesk.scoring.photo_measures import MEASURES, Measures
from reviewdesk.scoring.preprocessing import Preprocessing

if TYPE_CHECKING:
    from reviewdesk.scoring.decoders import Decoded
    from reviewdesk.scoring.images import ImageSource
    from reviewdesk.scoring.model import Model
    from reviewdesk.scoring.scorer import Scorer

FEW_IMAGES = 7  # less than a batch on any device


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

        def recording_measures(images: Iterator["Decoded"]) -> Iterator["Decoded"]:
            for image in images:
                measures.append(None if isinstance(image, str) else image.measures)
                yield image

        # The decoders work while the model loads.
        with decoding(paths, self._preprocessing, self.manifest.scaled_decoding) as images:
            if online and len(paths) <= FEW_IMAGES:
                logits, fallbacks = self._scorer.score_few(list(recording_measures(images)))
            else:
                logits, fallbacks = self._scorer.score(paths, recording_measures(images), progress)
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

        `devices`, one per image, are matched against the release's own thresholds and `always_review`.
        """
        paths = _as_list(image_paths, "image_paths")
        names = None if devices is None else _device_names(devices)
        if names is not None and len(names) != len(paths):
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


def _device_names(devices: Iterable[Any]) -> pa.Array:
    """Normalised as in the tables. A data frame's column may hold numbers, and NaN for a missing device."""
    try:
        names = pa.array(_as_list(devices, "devices"), from_pandas=True).cast(pa.string())
    except pa.ArrowException:
        raise UsageError("devices must all be strings, or all be numbers. Give None for one that is unknown.") from None
    return pa.array([plain_name(name or "") or "unknown" for name in names.to_pylist()], pa.string())


def _as_list(values: Iterable[Any], name: str) -> list[Any]:
    if isinstance(values, str | os.PathLike):
        raise UsageError(f"{name} must be a list. Write [{os.fspath(values)!r}].")
    if isinstance(values, bytes | bytearray | memoryview) or not isinstance(values, Iterable):
        raise UsageError(f"{name} must be a list, not {type(values).__name__}. Put a single one in brackets.")
    return values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
