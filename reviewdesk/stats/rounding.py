"""The precision that scores were written with, inferred from their values."""

import numpy as np

from reviewdesk.stats.arrays import Floats

UNDERFLOW = 1e-38  # about the smallest float32
UNKNOWN_ROUNDING = 1e-16  # about the last digit of a float64
ROWS_TO_TRUST_ONE_DECIMAL = 20


def shortest_decimals(values: Floats, kind: type[np.floating] = np.float32) -> Floats:
    """Replace each value that `kind` holds exactly by the shortest decimal that prints it: 0.89999998 becomes 0.9."""
    with np.errstate(over="ignore"):
        exact = (values.astype(kind) == values) & (np.abs(values) < 1e7)
    distinct, places = np.unique(values[exact].astype(kind), return_inverse=True)
    decimals = values.copy()
    decimals[exact] = distinct.astype(str).astype(float)[places]
    return decimals


def are_float16(values: Floats) -> bool:
    """Whether every value is a float16, and they are not all short decimals such as 0.75."""
    if np.abs(values).max(initial=0) > np.finfo(np.float16).max:
        return False
    halves = values.astype(np.float16).astype(float)
    printed = (values.astype(np.float32) == halves) | (np.abs(values - halves) < 1e-10)
    return bool(printed.all() and (halves != halves.round(6)).any())


def zero_logit(probabilities: Floats) -> float:
    """The logit that stands for a probability of 0 in these (cases, classes): a tenth of their last decimal.

    With over ten classes it is less, so that a case's zeros never add up to more than that decimal.
    """
    positive = probabilities[probabilities > 0]
    for decimals in range(13):
        if np.allclose(positive, positive.round(decimals), rtol=1e-13, atol=1e-15) and (positive > 1e-13).all():
            if decimals == 0 or (decimals == 1 and len(probabilities) < ROWS_TO_TRUST_ONE_DECIMAL):
                return float(np.log(UNKNOWN_ROUNDING))
            return float(np.log(10.0 ** -max(decimals, 2) / max(probabilities.shape[1], 10)))
    return float(np.log(min(positive.min(), UNDERFLOW)))
