"""Reduced-precision scoring (bfloat16 or float16) that keeps the decisions of float32.

A trial measures the largest rounding error in the gap between two logits. The release records a multiple of it as its
margin, and any case within that margin of a decision boundary is scored again in float32.
"""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from reviewdesk.scoring import fixed_batch
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.engine import one_thread, score
from reviewdesk.scoring.images import ImagePath
from reviewdesk.scoring.manifest import Manifest, Precision, PrecisionTrial
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.policy import Policy

SAFETY_FACTOR = 1.5
MAX_RESCORED = 0.25  # lower precision takes about half the time, so little is left to gain beyond this share
MIN_OPERATIONS = 2e8  # a smaller model costs less than decoding its image

Logits = NDArray[np.floating]

log = logging.getLogger(__name__)


def is_native(precision: Precision, device: torch.device) -> bool:
    """Whether the device has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return precision == "float16" or torch.cuda.get_device_capability(device) >= (8, 0)
    return precision == "bfloat16" and torch.cpu._is_avx512_bf16_supported()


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
    precision: Precision = "float16" if model.device.type == "cuda" else "bfloat16"
    if not is_native(precision, model.device) or model.operations() < MIN_OPERATIONS:
        return manifest
    scaled, policy = manifest.decoding == "scaled", manifest.policy
    with tempfile.TemporaryDirectory() as folder:
        fixed = fixed_batch.draw(Path(folder))
        if (lower := _score_at(model, precision, fixed, scaled)) is None:
            return manifest
        errors = _gap_errors(lower[1], score(model, fixed, scaled)[0])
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
    }
    if (differ & ~again).any() or again.sum() > MAX_RESCORED * len(exact):
        return replace(manifest, precision_trial=trial)
    return replace(manifest, precision=precision, precision_margin=margin, precision_trial=trial)


def lowered(model: Model, manifest: Manifest, release: Path) -> Model | None:
    """The model at its release's lower precision, if this device has it and keeps the fixed batch within the margin."""
    if manifest.precision == "float32":
        return None
    if not is_native(manifest.precision, model.device):
        log.info("This machine's %s has no %s, so it scores in float32.", model.device, manifest.precision)
        return None
    paths, exact = fixed_batch.recorded_logits(release, model.classes)
    lower = _score_at(model, manifest.precision, paths, manifest.decoding == "scaled")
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


def _gap_errors(reduced: Logits, exact: Logits) -> NDArray[np.float64]:
    """Each case's largest rounding error in a gap between two logits. NaN where only `reduced` is not finite."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(exact).all(axis=1), np.ptp(reduced.astype(np.float64) - exact, axis=1), 0)


def _differ(reduced: Logits, exact: Logits, policy: Policy) -> NDArray[np.bool_]:
    other_class = reduced.argmax(axis=1) != exact.argmax(axis=1)
    return other_class | (policy.thresholds_reached(reduced) != policy.thresholds_reached(exact))
