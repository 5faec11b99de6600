"""The difference between two policies' risks, on the same cases of a weighted sample."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from reviewdesk.stats.arrays import Codes, Floats, Mask
from reviewdesk.stats.sampled_cases import FALSE_ERROR_MARGIN, DeskRates, LabelAssessment


class Side(NamedTuple):
    accepted: Mask
    labels: LabelAssessment


class Difference(NamedTuple):
    value: float
    low: float
    high: float


def risk_difference(
    old: Side, new: Side, same_class: Mask, weight: Floats, receipt: Codes, rates: DeskRates, assurance: float = 0.95
) -> Difference:
    """The new risk less the old, with a two-sided interval. Each side must accept a labelled case.

    The variance is that of the linearised difference, summed by receipt, so the cases on which the policies agree
    cancel. Two pseudo-cases are added, as by Bonett and Price. Each end is then moved as far as doubtful labels allow.
    """
    shares, influence = [], []
    for side in (old, new):
        counted = weight * side.accepted * side.labels.labelled
        shares.append(share := counted / counted.sum())
        influence.append(share * (side.labels.expected - share @ side.labels.expected))
    value = float(shares[1] @ new.labels.expected - shares[0] @ old.labels.expected)
    variance = np.square(np.bincount(receipt, influence[1] - influence[0])).sum()

    shared = old.accepted & new.accepted & same_class
    if (differs := (old.accepted | new.accepted) & ~shared).any():
        step = np.maximum(*shares)[differs] @ weight[differs] / weight[differs].sum()
        variance += 2 * step**2
    margin = float(-ndtri((1 - assurance) / 2) * np.sqrt(variance))

    def room(side: Side, other: Side) -> float:
        """How much worse `side` may be than the labels show, beside `other`, on the cases that they decide apart."""
        own, others = (weight * each.accepted / (weight @ each.accepted) * ~shared for each in (side, other))
        found, rival = side.labels, other.labels
        # A label that wrongly agrees with one model hides its error, and charges the other with one.
        hidden = found.miss_rate / (1 - found.miss_rate) * (found.expected * own) @ (1 + (other.accepted & ~same_class))
        unsettled = own @ (found.possible * ~found.settled * (1 - found.expected))
        false = others @ (
            rival.expected * ~rival.settled
            + rival.unadjudicated * (FALSE_ERROR_MARGIN - 1) * (1 - rates.error_upheld_rate)
            + rival.unchecked * ~side.accepted * rates.disagreement_rate
        )
        return float(hidden + unsettled + false)

    return Difference(value, value - margin - room(old, new), value + margin + room(new, old))
