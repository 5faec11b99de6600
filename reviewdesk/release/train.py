"""Train the reference classifier on the `train` population."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reviewdesk.errors import UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import SPLITS, check_labels, read_population
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release.split_source import image_paths
from reviewdesk.scoring import training
from reviewdesk.scoring.decoders import decoding
from reviewdesk.scoring.exporter import write_archive
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.manifest import MODEL_FILE

MAX_CASES, MAX_PIXEL_BYTES = 10_000, 2**30  # the images are held in memory, so a larger population is sampled

log = logging.getLogger(__name__)


class TrainResult(TypedDict):
    model: Path
    cases: int
    unreadable: int
    steps: int
    seed: int
    train_accuracy: float


def train(project: Project, steps: int | None = None, seed: int = 0) -> TrainResult:
    """Write `model.pt2` in the project's folder, and summarise the training."""
    classes, preprocessing = project.settings.classes, Preprocessing(**project.settings.model.model_dump())
    most = min(MAX_CASES, MAX_PIXEL_BYTES // math.prod(preprocessing.shape))
    cases = _cases(Lake(project.lake), classes)
    if len(cases) > most:
        log.info("Training on a random %d of the %d cases, which is what fits in memory.", most, len(cases))
        cases = cases.take(np.random.default_rng(seed).choice(len(cases), most, replace=False))
    pixels, names = _load(project, cases, preprocessing)
    if len(set(names)) < 2:
        raise UsageError(
            f"The train population has usable images of {'only the class ' + names[0] if names else 'no class'}, "
            "and a classifier needs two. Add labelled images with `reviewdesk split FILE`."
        )
    if absent := [name for name in classes if name not in set(names)]:
        log.warning("The train population has no image of %s, which the model cannot learn.", ", ".join(absent))
    labels = pc.index_in(pa.array(names), pa.array(classes)).to_numpy().astype(np.int64)
    steps = steps or training.default_steps(len(labels))
    with progress_bar("Training", steps, "step") as bar:
        network, accuracy = training.fit(pixels, labels, len(classes), preprocessing, steps, seed, bar.update)
    with project.lock():
        write_archive(network, project.root / MODEL_FILE, preprocessing.model_shape)
    return {
        "model": project.root / MODEL_FILE,
        "cases": len(labels),
        "unreadable": len(cases) - len(labels),
        "steps": steps,
        "seed": seed,
        "train_accuracy": accuracy,
    }


def _cases(lake: Lake, classes: Sequence[str]) -> pa.Table:
    if lake.latest(SPLITS) is None:
        raise UsageError("There are no populations to train on. Run `reviewdesk split FILE` on labelled images first.")
    cases = read_population(lake, "train").filter(pc.field("image").is_valid())
    if not len(cases):
        raise UsageError(
            "The train population has no images. Run `reviewdesk split FILE` on a file with an image column, and "
            "give train a share. A model that you already have needs no training: see `reviewdesk release --help`."
        )
    check_labels("train", cases, classes)
    return cases


def _load(project: Project, cases: pa.Table, preprocessing: Preprocessing) -> tuple[NDArray[np.uint8], list[str]]:
    """The pixels and labels of the cases whose images can be decoded."""
    paths = image_paths(project, cases)
    pixels = np.empty((len(paths), *preprocessing.shape), np.uint8)
    labels: list[str] = []
    with decoding(paths, preprocessing, scaled=False) as decoded:
        images = progress_bar("Reading images", len(paths), over=decoded)
        for image, path, label in zip(images, paths, cases["label"].to_pylist(), strict=True):
            if isinstance(image, str):
                log.warning("%s cannot be read as an image (%s), and is left out.", path, image)
            else:
                pixels[len(labels)] = image.pixels
                labels.append(label)
    return pixels[: len(labels)], labels
