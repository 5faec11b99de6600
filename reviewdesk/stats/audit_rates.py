"""How many accepted cases to draw for audit."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray


def audit_probabilities(
    accepted: ArrayLike, rate: float, minimum: float, had: Sequence[float] | None = None, spare: float = 0
) -> NDArray[np.float64]:
    """The chance of audit for each device's `accepted` cases of one day.

    Every device is drawn at `rate`. Those that would then expect under `minimum` audits are drawn at more, as long as
    the day stays within twice `rate`; if it would not, they are all brought up to one lower number.

    For a day that comes in several batches, `had` is the audits that each device expects from the earlier ones, and
    `spare` is what those left unspent of twice `rate`.
    """
    counts = np.asarray(accepted, np.float64)
    before = np.zeros_like(counts) if had is None else np.asarray(had, np.float64)
    floor = before + rate * counts

    def extra(level: float) -> NDArray[np.float64]:
        return np.clip(level - floor, 0, (1 - rate) * counts)

    # The extra audits grow in straight lines between the levels at which a device starts to gain, or is drawn whole.
    levels = np.unique(np.clip([0, minimum, *floor, *(before + counts)], 0, minimum))
    spent = [extra(level).sum() for level in levels]
    level = float(np.interp(rate * counts.sum() + spare, spent, levels))
    return np.minimum(rate + extra(level) / np.maximum(counts, 1e-12), 1) if rate else np.zeros_like(counts)
