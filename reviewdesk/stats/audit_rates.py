"""Sampling probabilities for audits, stratified by device."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


def audit_probabilities(
    accepted: ArrayLike, rate: float, minimum: float, had: Sequence[float] | None = None, spare: float = 0
) -> NDArray[np.float64]:
    """The inclusion probability for each device's `accepted` cases of one day.

    Every device is sampled at `rate`. Those that would expect under `minimum` audits are oversampled, within a budget
    of twice `rate` for the day. If that is too small, they are all raised to one lower level (water-filling).

    For a day that comes in several batches, `had` is the audits that each device expects from the earlier ones, and
    `spare` is what those left unspent of twice `rate`.
    """
    counts = np.asarray(accepted, np.float64)
    before = np.zeros_like(counts) if had is None else np.asarray(had, np.float64)
    floor = before + rate * counts

    def extra(level: float) -> NDArray[np.float64]:
        return np.clip(level - floor, 0, (1 - rate) * counts)

    # The extra audits are piecewise linear in the level, with knots where a device starts to gain or is fully sampled.
    levels = np.unique(np.clip(np.concatenate([[0, minimum], floor, before + counts]), 0, minimum))
    spent = [extra(level).sum() for level in levels]
    level = float(np.interp(rate * counts.sum() + spare, spent, levels))
    return np.minimum(rate + extra(level) / np.maximum(counts, 1e-12), 1) if rate else np.zeros_like(counts)
