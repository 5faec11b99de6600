"""Recognise scores that cannot be what they are said to be, and say what they appear to be instead.

Each function takes finite (cases, classes) values, and gives None unless the evidence is clear: an honest file, however
small, must pass, and so must one with a few bad rows.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Rows = NDArray[np.bool_]
Meaning = Literal["probabilities", "percentages", "log_probabilities", "logits", "sigmoids", "partial", "single"]

ROUNDING = 0.001  # how far a probability may stray past 0 or 1
MANY = 20  # distinct rows
MIN_EVIDENCE = 3  # powers of ten against a coincidence


def sum_tolerance(classes: int) -> float:
    """How far probabilities may sum from 1, if each was rounded to two decimals."""
    return min(max(0.005 * classes, 0.02), 0.2) + 1e-9


def mistaken_logits(values: Values) -> Meaning | None:
    """Log-probabilities are logits, so they pass."""
    if _are_probabilities(values):
        return "probabilities"
    if _are_probabilities(values[np.count_nonzero(values, axis=1) > 1] / 100):
        return "percentages"
    if _in_range(values).all() and _distinct(values) >= MANY:
        if values.shape[1] == 2 and not values.any(axis=0).all():
            return "single"
        if np.median(values.max(axis=1)) > 0.9 and np.median(values.min(axis=1)) < 0.1:
            return "sigmoids"
    return None


def mistaken_probabilities(values: Values) -> Meaning | None:
    values = values[values.any(axis=1)]  # a row of zeros is a failed case, on any scale
    invalid, in_range = ~_sum_to_one(values), _in_range(values)
    with np.errstate(over="ignore"):
        if _most(invalid & _sum_to_one(np.exp(values))):
            return "log_probabilities"
    if _most(_sum_to_one(values / 100)):
        return "percentages"
    if _most(~in_range):
        return "percentages" if _in_range(values / 100).all() and np.median(values.max(axis=1)) > 50 else "logits"

    # A good model's sigmoids often sum to about 1, though not as exactly as probabilities of their precision would.
    off, error = invalid & in_range, np.abs(values.sum(axis=1) - 1)
    inexact = in_range & (error > (10.0 ** -np.maximum(count_decimals(values), 2)).sum(axis=1) / 2 + 1e-4)
    frequent = _distinct(values[off]) >= MANY and off.mean() >= 0.2
    if frequent or (_most(inexact) and off.mean() >= 0.02):
        return "sigmoids" if (values[off].sum(axis=1) > 1).any() else "partial"
    return None


def mistaken_probability(values: Values) -> Meaning | None:
    """For one probability a case, in one column. A repeated marker such as -1 is a bad row, not another scale."""
    outside = ~_in_range(values)
    if not _most(outside) and not (_distinct(values[outside]) >= 5 and outside.mean() >= 0.05):
        return None
    if values.max() <= 0:
        return "log_probabilities"
    return "percentages" if _in_range(values / 100).all() else "logits"


def positive_class(confidence: Values, predicted: NDArray[np.intp]) -> int | None:
    """Of two classes, the one whose probability `confidence` is for every case, whichever class was predicted.

    The other class is then predicted exactly where the confidence is low. Both arguments have one value a case.
    """
    for positive in (0, 1):
        high, low = confidence[predicted == positive], confidence[predicted == 1 - positive]
        if not len(low) or np.quantile(low, 0.98) > (np.quantile(high, 0.02) if len(high) else 0.5):
            continue
        clear = np.median(low) < 0.3 or (len(high) > 0 and np.median(low) < 0.5 and _distinct(low) >= MANY)
        if clear and np.maximum(0.5 - low, 0).sum() >= (0.8 if len(high) else 2):
            return positive
    return None


def _are_probabilities(values: Values) -> bool:
    """Whether nearly all rows are probabilities, or a run of them is, as when a logger changes within a file."""
    fits, decimals = _sum_to_one(values), count_decimals(values).max(axis=1, initial=0)
    exact = np.abs(values.sum(axis=1) - 1) < 1e-6
    # Logits are unlikely to sum to 1 exactly, the more so with more digits. Rows of whole numbers are weak evidence.
    evidence = np.where(decimals == 0, MIN_EVIDENCE / MANY, 1 + exact * (decimals + values.shape[1] / 2 - 1.5))
    if fits.any() and fits.mean() >= 0.9 and evidence[fits].sum() >= MIN_EVIDENCE - 1e-9:
        return True
    changes = np.diff(values, axis=0, prepend=np.nan).any(axis=1) & ~(fits & (decimals == 0))
    return len(run := fits[changes]) >= MANY and np.convolve(run, np.ones(MANY), "valid").max() == MANY


def _in_range(values: Values) -> Rows:
    return (values.min(axis=1) >= -ROUNDING) & (values.max(axis=1) <= 1 + ROUNDING)


def _sum_to_one(values: Values) -> Rows:
    return _in_range(values) & (np.abs(values.sum(axis=1) - 1) <= sum_tolerance(values.shape[1]))


def _most(rows: Rows) -> bool:
    """Over half, and at least three unless it is all of them."""
    return bool(rows.sum() > len(rows) / 2 and rows.sum() >= min(3, len(rows)))


def _distinct(values: Values) -> int:
    return len(set(map(bytes, np.ascontiguousarray(values).reshape(len(values), values[:1].size))))


def count_decimals(values: Values) -> NDArray[np.intp]:
    """Each value's number of decimals, up to 6."""
    return np.sum([np.abs(values - values.round(places)) > 1e-7 for places in range(6)], axis=0)
