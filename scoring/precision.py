"""Reduced-precision scoring that keeps the decisions of float32.

A trial measures the largest rounding error in the gap between two logits. The release records a multiple of it as its
margin, and any case within that margin of a decision boundary is scored again in float32. Rounding and speed
both depend on the device, so a trial holds only for the kind that ran it.
"""

import logging
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from reviewdesk.scoring import fixed_batch
from reviewdesk.scoring.cores import Progress, usable_cores
from reviewdesk.scoring.engine import one_thread, score
from reviewdesk.scoring.hardware import device_kind
from reviewdesk.scoring.images import ImagePath
from reviewdesk.scoring.manifest import Manifest, Precision, PrecisionTrial
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.policy import Policy

SAFETY_FACTOR = 1.5
MIN_SPEEDUP = 1.15
TIMED_BATCHES_PER_CORE = 2
MIN_OPERATIONS = 2e8  # a smaller model costs less than decoding its image

Logits = NDArray[np.floating]

log = logging.getLogger(__name__)


def lower_precision(device: torch.device) -> Precision | None:
    """None on a CPU, where bfloat16 gains under 15% once the cases near the threshold are scored again."""
    return "float16" if device.type == "cuda" else None


def speedup(trial: PrecisionTrial, rescored: float) -> float:
    """Over float32, when this share of the images is scored twice."""
    return 1 / (trial["time_ratio"] + rescored)


def doubtful(logits: Logits, policy: Policy, margin: float) -> NDArray[np.bool_]:
    """The cases whose class, or decision on any device, could change if their logits' gaps moved by up to `margin`."""
    top = logits.argmax(axis=1)
    push = margin * (np.arange(logits.shape[1]) == top[:, None])
    near = policy.thresholds_reached(logits + push) > policy.thresholds_reached(logits - push)
    return near | ((logits - push).argmax(axis=1) != top) | ~np.isfinite(logits).all(axis=1)


def try_lower_precision(
    model: Model,
    manifest: Manifest,
    images: Sequence[ImagePath] = (),
    exact: Logits | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """`manifest` with the trial's record, and with this machine's lower precision if the trial allows it.

    `exact` holds the float32 logits of `images`. The margin is fitted on the fixed batch and every second image,
    and validated on all. With no images it comes from the fixed batch alone, unvalidated.
    """
    precision = lower_precision(model.device)
    if not precision or model.operations() < MIN_OPERATIONS:
        return manifest
    scaled, policy = manifest.scaled_decoding, manifest.policy
    with tempfile.TemporaryDirectory() as folder:
        fixed = fixed_batch.draw(Path(folder))
        if (lower := _score_at(model, precision, fixed, scaled)) is None:
            return manifest
        errors = _gap_errors(lower[1], score(model, fixed, scaled)[0])
        time_ratio = _time_ratio(lower[0], model, images or fixed, scaled)
    exact = np.empty((0, model.classes)) if exact is None else exact
    scored = np.isfinite(exact).all(axis=1)
    reduced, exact = score(lower[0], images, scaled, progress)[0][scored], exact[scored]
    errors = np.concatenate([errors, _gap_errors(reduced, exact)[::2]])
    if not np.isfinite(margin := (SAFETY_FACTOR if len(exact) else 2 * SAFETY_FACTOR) * float(errors.max())):
        return manifest
    again, differ = doubtful(reduced, policy, margin), _differ(reduced, exact, policy)
    trial: PrecisionTrial = {
        "precision": precision,
        "cases": len(exact),
        "differ_at_first": int(differ.sum()),
        "scored_again": int(again.sum()),
        "differ": int((differ & ~again).sum()),
        "device": device_kind(model.device),
        "time_ratio": time_ratio,
    }
    if (differ & ~again).any() or speedup(trial, again.sum() / max(len(exact), 1)) < MIN_SPEEDUP:
        return replace(manifest, precision_trial=trial)
    return replace(manifest, precision=precision, precision_margin=margin, precision_trial=trial)


def lowered(model: Model, manifest: Manifest, release: Path) -> Model | None:
    """The model at its release's lower precision, if that was tried on this kind of device and still holds on it."""
    if manifest.precision == "float32" or not manifest.precision_trial:
        return None
    if (kind := device_kind(model.device)) != manifest.precision_trial.get("device"):
        log.info("The release's %s was not tried on %s, so it scores in float32.", manifest.precision, kind)
        return None
    paths, exact = fixed_batch.recorded_logits(release, model.classes)
    lower = _score_at(model, manifest.precision, paths, manifest.scaled_decoding)
    if lower and (_gap_errors(lower[1], exact) <= manifest.precision_margin).all():
        return lower[0]
    log.warning(
        "In %s, this machine's %s does not repeat the fixed batch of %s, so it scores in float32.",
        *(manifest.precision, model.device, release),
    )
    return None


def _score_at(model: Model, precision: Precision, paths: Sequence[Path], scaled: bool) -> tuple[Model, Logits] | None:
    """The model at a lower precision, and its logits for the fixed batch; None if it cannot run at that precision."""
    try:
        with one_thread():
            lower = model.at(precision)
        return lower, score(lower, paths, scaled)[0]
    except RuntimeError:
        return None


def _time_ratio(lower: Model, exact: Model, images: Sequence[ImagePath], scaled: bool) -> float:
    """Decoding is timed too: where it is the slower part, as beside a fast GPU, a faster model gains nothing."""
    sample = list(islice(cycle(images), TIMED_BATCHES_PER_CORE * usable_cores() * exact.batch_size))

    def seconds(model: Model) -> float:
        start = time.perf_counter()
        score(model, sample, scaled)
        return time.perf_counter() - start

    lower_seconds, exact_seconds = np.min([(seconds(lower), seconds(exact)) for _ in range(3)], axis=0)
    return round(float(lower_seconds / exact_seconds), 3)


def _gap_errors(reduced: Logits, exact: Logits) -> NDArray[np.float64]:
    """Each case's largest rounding error in a gap between two logits. NaN where only `reduced` is not finite."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(exact).all(axis=1), np.ptp(reduced.astype(np.float64) - exact, axis=1), 0)


def _differ(reduced: Logits, exact: Logits, policy: Policy) -> NDArray[np.bool_]:
    other_class = reduced.argmax(axis=1) != exact.argmax(axis=1)
    return other_class | (policy.thresholds_reached(reduced) != policy.thresholds_reached(exact))
