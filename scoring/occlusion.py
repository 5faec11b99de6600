"""Occlusion (Zeiler and Fergus, 2014): replace part of an image by a baseline, and run the model again."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.engine import on_every_core
from reviewdesk.scoring.hardware import naming_faults
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.preprocessing import Box

Pixels = NDArray[np.uint8]  # (height, width, channels)

NOTHING: Box = (0, 0, 0, 0)
GREYS = {"white": 255, "grey": 128, "black": 0}
BATCHES_PER_TASK = 8


class Probes(NamedTuple):
    """An image, with each of `boxes` in turn replaced by the same part of `baseline`."""

    pixels: Pixels
    baseline: Pixels
    boxes: Sequence[Box]


def patches(height: int, width: int, patch: int, stride: int) -> list[Box]:
    """Squares that cover an image, row by row. The last of a row or a column may be cut short."""
    tops, lefts = (range(0, size - patch + stride, stride) for size in (height, width))
    return [(left, top, min(left + patch, width), min(top + patch, height)) for top in tops for left in lefts]


def heat_map(effects: NDArray[np.float64], boxes: Sequence[Box], height: int, width: int) -> NDArray[np.float64]:
    """For each pixel, the mean effect of the patches that cover it."""
    total, count = np.zeros((2, height, width))
    for effect, (left, top, right, bottom) in zip(effects, boxes, strict=True):
        total[top:bottom, left:right] += effect
        count[top:bottom, left:right] += 1
    return total / count


def paper_colour(pixels: Pixels, frame: Box) -> NDArray[np.uint8]:
    """The colour at the 90th percentile of brightness: brighter than print and table, darker than glare."""
    left, top, right, bottom = frame
    colours = pixels[top:bottom, left:right].reshape(-1, pixels.shape[2])
    rank = len(colours) * 9 // 10
    return colours[np.argpartition(colours.sum(axis=1), rank)[rank]]


def make_baseline(name: str, pixels: Pixels, frame: Box, blur_radius: float) -> Pixels:
    """The image whose pixels replace an occluded region. The padding outside `frame` is left unchanged."""
    left, top, right, bottom = frame
    baseline = pixels.copy()
    image = baseline[top:bottom, left:right]
    if name == "blur":
        for plane in image.transpose(2, 0, 1):
            plane[:] = Image.fromarray(plane).filter(ImageFilter.GaussianBlur(blur_radius))
    else:
        image[:] = paper_colour(pixels, frame) if name == "paper" else GREYS[name]
    return baseline


def occlude(model: Model, jobs: Iterable[Probes], progress: Progress = lambda _: None) -> Iterator[NDArray[np.float32]]:
    """Each job's logits (boxes, classes), in order. Even a single job is split across the cores."""
    # Freeing a block this large raises glibc's dynamic mmap threshold, so that it reuses smaller blocks. Otherwise a
    # small model spends a fifth of its time on page faults.
    np.empty(31 * 2**20, np.uint8)
    size = BATCHES_PER_TASK * model.batch_size
    tasks = (
        (number, job._replace(boxes=job.boxes[start : start + size]))
        for number, job in enumerate(jobs)
        for start in range(0, len(job.boxes), size)
    )

    def run(task: tuple[int, Probes]) -> tuple[int, NDArray[np.float32]]:
        return task[0], _logits(model, task[1])

    with closing(on_every_core(run, tasks)) as results:
        for _, parts in itertools.groupby(results, lambda result: result[0]):
            logits = np.concatenate([part for _, part in parts])
            progress(len(logits))
            yield logits


@torch.inference_mode()
def _logits(model: Model, job: Probes) -> NDArray[np.float32]:
    """The occluded images are built on the model's device, so only two images are copied to a GPU."""
    size, logits = model.batch_size, []  # read once: another thread may halve it
    with naming_faults(model.device):
        image, baseline = model.normalise(torch.from_numpy(np.stack([job.pixels, job.baseline])))
        for start in range(0, len(job.boxes), size):
            boxes = job.boxes[start : start + size]
            batch = image.expand(len(boxes), -1, -1, -1).clone(memory_format=torch.channels_last)
            for probe, (left, top, right, bottom) in zip(batch, boxes, strict=True):
                probe[:, top:bottom, left:right] = baseline[:, top:bottom, left:right]
            logits.append(model.logits(batch))
    return np.concatenate(logits)
