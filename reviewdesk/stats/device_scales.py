"""A threshold for each device, from one cutoff on a score that makes the devices' confidences comparable.

Let x be the share of a device's own cases that are more confident than a case. A logistic regression fits
logit P(error) = a + b x + o[device], with a ridge penalty on the offsets o, and the score is minus that linear
predictor. Within a device the score rises with confidence, so one cutoff on it is one threshold for each device.

The scale is fitted, and accepted or rejected, on cases that do not certify. To the certificate it is then a fixed
score like any other, so a poor fit costs coverage and never the guarantee.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri

from reviewdesk.stats.arrays import Codes, Floats

MIN_RECEIPTS = 30  # a device with fewer is treated as unknown
MIN_ERRORS = 10  # fewer cannot show how errors depend on confidence
MAX_STEPS = 1000  # of one device's score
OFFSET_PENALTY = 2.0  # times the sum of the squared offsets: a normal prior with a standard deviation of 0.5
SLOPE_PENALTY = 0.005  # only keeps the fit finite when confidence separates the errors perfectly
MIN_GAIN = 0.005  # in expected coverage. Chance alone seldom gives a fleet of identical devices this much
CERTIFIABLE = (0.5, 0.75, 1.0)  # the risks that a certificate may allow, as shares of the target: more with more labels
NEWTON_STEPS = 25


class Steps(NamedTuple):
    """A rising step function: `scores[i]` applies from `ranks[i]` up. A lower rank than the first is never accepted."""

    ranks: Floats
    scores: Floats

    def at(self, rank: Floats) -> Floats:
        return np.append(-np.inf, self.scores)[np.searchsorted(self.ranks, rank, side="right")]

    def lowest_rank(self, score: float) -> float:
        return float(self.ranks[min(int(np.searchsorted(self.scores, score)), len(self.ranks) - 1)])


@dataclass(frozen=True, eq=False)
class DeviceScale:
    """Maps each device's ranks (confidences) to one score. With no devices, the score is the rank itself."""

    steps: dict[str, Steps]

    @property
    def by_device(self) -> bool:
        return bool(self.steps)

    def score(self, rank: ArrayLike, devices: ArrayLike) -> Floats:
        """Each case's score; NaN where its rank is. An unknown device's is the lowest that any device would get."""
        rank = np.asarray(rank, np.float64)
        if not self.steps:
            return rank
        places = {name: place for place, name in enumerate(self.steps)}
        place = np.fromiter((places.get(name, -1) for name in np.asarray(devices).tolist()), np.intp, len(rank))
        score = np.full(len(rank), np.inf)
        for own, steps in enumerate(self.steps.values()):
            rows = (place == own) | (place < 0)
            score[rows] = np.minimum(score[rows], steps.at(rank[rows]))
        return np.where(np.isnan(rank), np.nan, score)

    def cutoffs(self, cutoff: float) -> tuple[float, dict[str, float]]:
        """The lowest rank whose score reaches `cutoff`: for an unknown device, and for each known one."""
        own = {name: steps.lowest_rank(cutoff) for name, steps in self.steps.items()}
        return max(own.values(), default=cutoff), own


ONE_THRESHOLD = DeviceScale({})


def fit_device_scale(
    rank: ArrayLike,
    errors: ArrayLike,
    devices: ArrayLike,
    max_risk: float,
    assurance: float = 0.95,
    groups: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    always_review: Collection[str] = (),
) -> DeviceScale:
    """A scale for each device if these cases show that it gains coverage or mends a device; else `ONE_THRESHOLD`.

    Give cases that play no part in the certificate. `rank` is a confidence on any scale, and NaN for a case that could
    not be scored. `groups` holds receipt ids. `weights` is how much traffic each case stands for.
    """
    rank, names = np.asarray(rank, np.float64), np.asarray(devices).astype(str)
    weight = np.ones(len(rank)) if weights is None else np.asarray(weights, np.float64)
    used = np.isfinite(rank) & (weight > 0) & ~np.isin(names, list(always_review))
    receipt = np.arange(len(rank)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    rank, names, weight, receipt = rank[used], names[used], weight[used], receipt[used]
    wrong = np.asarray(errors, np.float64)[used]

    distinct, codes = np.unique(names, return_inverse=True)
    receipts = np.bincount(np.unique(np.column_stack([codes, receipt]), axis=0)[:, 0], minlength=len(distinct))
    known = np.flatnonzero(receipts >= MIN_RECEIPTS)
    if len(known) < 2 or len(np.unique(receipt[wrong > 0])) < MIN_ERRORS:
        return ONE_THRESHOLD
    # Scaled to Kish's effective number of receipts, so that the penalty weighs against the evidence that there is.
    weight = weight * weight.sum() / np.square(np.bincount(receipt, weight)).sum()
    group = np.where(np.isin(codes, known), np.searchsorted(known, codes), len(known))  # the small devices are one
    members = [np.flatnonzero(group == index) for index in range(group.max() + 1)]
    own_share = np.empty(len(rank))
    for rows in members:
        own_share[rows] = _share_above(rank[rows], rank[rows], weight[rows])

    (_, slope), offsets, _ = _regress([own_share], group, wrong, weight)
    if slope <= 0:
        return ONE_THRESHOLD
    steps = {}
    for name, rows, offset in zip(distinct[known].tolist(), members, offsets, strict=False):
        ranks = np.unique(rank[rows])
        ranks = ranks[:: -(-len(ranks) // MAX_STEPS)]
        scores = -(slope * _share_above(ranks, rank[rows], weight[rows]) + offset)
        # The ends are open: the first step reaches down to the fleet's lowest rank, and a last one lies above all the
        # device's cases with the same score for every device, so that any cutoff has a finite threshold.
        ranks = np.concatenate([[rank.min()], ranks[1:], [np.nextafter(rank[rows].max(), np.inf)]])
        steps[name] = Steps(ranks, np.append(scores, -offsets.min()))
    scale = DeviceScale(steps)

    # Both orders are judged by a model that may follow either: its expected errors vary far less than observed ones.
    *_, expected = _regress([own_share, _share_above(rank, rank, weight)], group, wrong, weight)

    limits = (members, weight, expected, max_risk, assurance)
    gain = _expected_coverage(scale.score(rank, names), *limits) - _expected_coverage(rank, *limits)
    return scale if gain >= MIN_GAIN else ONE_THRESHOLD


def _expected_coverage(
    score: Floats, members: list[Codes], weight: Floats, expected: Floats, max_risk: float, assurance: float
) -> float:
    """The coverage that a build could expect from this score, given each case's `expected` chance of error.

    A cutoff does not count if it is expected to fail the device check, so mending a device shows as a gain.
    """
    cutoffs = np.unique(np.quantile(score, np.linspace(0, 1, MAX_STEPS), method="lower"))
    step = np.searchsorted(cutoffs, score, side="right") - 1
    accepted, errors = (  # (devices, cutoffs)
        np.array([np.bincount(step[rows], values[rows], len(cutoffs))[::-1].cumsum() for rows in members])
        for values in (weight, weight * expected)
    )
    allowed = max_risk * accepted
    passes = (errors <= allowed + ndtri(1 - (1 - assurance) / len(members)) * np.sqrt(allowed)).all(axis=0)
    meets = passes & (errors.sum(axis=0) <= np.outer(CERTIFIABLE, allowed.sum(axis=0)))
    return float((meets * accepted.sum(axis=0)).max(axis=1).mean() / weight.sum())


def _share_above(at: Floats, rank: Floats, weight: Floats) -> Floats:
    """The weighted share of `rank` that lies above each of `at`. A tie counts half."""
    order = np.argsort(rank)
    below = np.append(0, np.cumsum(weight[order]))
    ends = (below[np.searchsorted(rank[order], at, side=side)] for side in ("left", "right"))
    return 1 - sum(ends) / (2 * below[-1])


def _regress(features: list[Floats], group: Codes, wrong: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Penalised logistic regression by Newton's method: the intercept and slopes, the offsets, and each P(error)."""
    shared = np.column_stack([np.ones(len(wrong)), *features])
    size, groups = shared.shape[1], group.max() + 1
    ridge = 2 * np.concatenate([[1e-6], np.full(len(features), SLOPE_PENALTY), np.full(groups, OFFSET_PENALTY)])
    beta = np.zeros(size + groups)
    for _ in range(NEWTON_STEPS):
        chance = expit(shared @ beta[:size] + beta[size:][group])
        residual, curvature = weight * (chance - wrong), weight * chance * (1 - chance)
        mixed = np.array([np.bincount(group, curvature * column) for column in shared.T])
        hessian = np.block([[shared.T * curvature @ shared, mixed], [mixed.T, np.diag(mixed[0])]]) + np.diag(ridge)
        step = np.linalg.solve(hessian, np.append(residual @ shared, np.bincount(group, residual)) + ridge * beta)
        beta -= step
        if np.abs(step).max() < 1e-6:
            break
    return beta[:size], beta[size:], chance
