"""Coverage and risk at one threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reviewdesk.errors import UsageError


@dataclass(frozen=True)
class Measurement:
    accepted: int
    referred: int
    coverage: float | None  # None when there is no case
    risk: float | None  # None when none is accepted


def measure(confidence: ArrayLike, errors: ArrayLike, threshold: float) -> Measurement:
    """Accept the cases whose confidence is at least `threshold`, and count. A case with no confidence is referred.

    The risk is what these cases show. It says nothing of others unless these were drawn at random.
    """
    scores, wrong = np.asarray(confidence, np.float64), np.asarray(errors, np.float64)
    if scores.ndim != 1 or scores.shape != wrong.shape:
        raise UsageError(
            f"confidence has shape {scores.shape} and errors {wrong.shape}. Give one of each for each case."
        )
    if np.isnan(threshold):
        raise UsageError("The threshold is NaN. Give a number.")
    wrong = wrong[np.isfinite(scores) & (scores >= threshold)]
    if not ((wrong == 0) | (wrong == 1)).all():
        raise UsageError("errors must be 0 or 1 for every accepted case: risk cannot be measured on unlabelled ones.")
    accepted = len(wrong)
    return Measurement(
        accepted=accepted,
        referred=len(scores) - accepted,
        coverage=accepted / len(scores) if len(scores) else None,
        risk=float(wrong.mean()) if accepted else None,
    )
