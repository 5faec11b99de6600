"""The figures behind a conflict: the lowest achievable risk, and the sample size that a certificate needs."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil

import numpy as np

from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.bounds import within
from reviewdesk.stats.labelled_cases import LabelledCases
from reviewdesk.stats.mix import FEW_RECEIPTS

MAX_RECEIPTS = 10_000_000
MAX_GROWTH = 1000
MIN_GROWTH = 1.25  # of the receipts, when the projection says that there are enough already


@dataclass(frozen=True)
class OperatingPoint:
    cutoff: float
    coverage: float
    risk: float  # observed


def lowest_risk_point(cases: LabelledCases, min_coverage: float = 0.0) -> OperatingPoint | None:
    """The lowest observed risk of any cutoff with `min_coverage`, taking the laxest on a tie. None if there is none."""
    cutoffs = cases.cutoffs(None)[::-1]
    tally = cases.tally(cutoffs)
    risk = np.where(cases.covers(tally, min_coverage), tally.risk, np.inf)
    if not np.isfinite(risk).any():
        return None
    best = np.argmax(within(risk, risk.min()))
    return OperatingPoint(float(cutoffs[best]), float(cases.share(tally.accepted[best])), float(risk[best]))


def labels_needed(
    cases: LabelledCases, max_risk: float, assurance: float = 0.95, min_coverage: float = 0.0
) -> dict[str, int] | None:
    """For cases that certified nothing: about how many more receipts like these would, by device, largest first.

    New labels go first to the devices that are most under-represented. None when labels are not the remedy:
    the observed risk misses the target at `min_coverage`, or is too close to it for any practical number.
    """
    best = lowest_risk_point(cases, min_coverage)
    if best is None:
        return None
    cutoffs = np.append(cases.cutoffs(), best.cutoff)
    have = np.array(list(cases.devices.values()))
    shares = np.bincount(cases.device, cases.weight) / cases.weight.sum()
    # Aim at alpha squared: the best cutoff is picked in hindsight, so its risk is optimistic (winner's curse).
    alpha = (1 - assurance) ** (2 if cases.errors.any() else 1)

    def wanted(size: float) -> Floats:
        """Each device's receipts, once it has at least its share of `size`."""
        return np.maximum(have, size * shares)

    def enough(size: int) -> bool:
        tally = cases.tally(cutoffs, growth=wanted(size) / have)
        return bool(np.any((tally.p_value(max_risk) <= alpha) & cases.covers(tally, min_coverage)))

    if not enough(MAX_RECEIPTS):
        return None
    size = bisect_left(range(MAX_RECEIPTS), True, key=enough)
    if size == 0 and not cases.mix.unlabelled:  # some cutoff would have passed alone, and the search missed it
        size = ceil(MIN_GROWTH * have.sum())

    more = dict(zip(cases.devices, np.ceil(wanted(size) - have - 1e-6).astype(int).tolist(), strict=True))
    for device, share in cases.mix.unlabelled.items():
        more[device] = max(FEW_RECEIPTS, ceil(share / (1 - cases.mix.reviewed) * max(size, cases.receipts) - 1e-6))
    return {device: more[device] for device in sorted(more, key=lambda device: -more[device]) if more[device] > 0}


def growth_needed(cases: LabelledCases, max_risk: float, assurance: float, min_coverage: float) -> float | None:
    """About how many times its size a sample like this must reach to certify a cutoff. None beyond `MAX_GROWTH`."""
    cutoffs = cases.cutoffs()

    def enough(growth: float) -> bool:
        tally = cases.tally(cutoffs, growth=np.full(len(cases.devices), growth))
        # A quarter of alpha: the best cutoff is picked in hindsight, and the next look has a lower level.
        return bool(np.any((tally.p_value(max_risk) <= (1 - assurance) / 4) & cases.covers(tally, min_coverage)))

    growths = np.geomspace(MIN_GROWTH, MAX_GROWTH, 64).tolist()
    return next(iter(growths[bisect_left(growths, True, key=enough) :]), None)
