"""The lowest threshold whose risk is within a target, with a finite-sample guarantee.

Cutoffs are tested from strict to lax in a fixed-sequence test with several starting points (the fallback procedure).
Alpha is split between the starting points. A cutoff that passes carries its alpha on to the next, and one that fails
loses it. That controls the family-wise error rate, so all the certified cutoffs hold simultaneously.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from reviewdesk.errors import UsageError
from reviewdesk.stats.arrays import Codes, Floats, Mask
from reviewdesk.stats.bounds import LabelNoise, within
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases
from reviewdesk.stats.remedies import lowest_risk_point

SMALLEST_PILOT = 50  # scored cases; fewer would make too coarse a grid
SMOOTHING = 0.075  # half-width of the moving average of the pilot's log p-values, as a share of the grid
SECOND_START = 0.1  # the share of alpha for the second starting point
DEFAULT_STARTS = 4  # the most starting points when there is no pilot
DEFAULT_COVERAGE = (0.05, 0.8)  # and the range that they span
KNOWN_START = 0.6  # the share of alpha for a starting point that the caller supplies
START_MARGIN = 0.9  # which is at this share of the coverage that was supplied

Starts = list[tuple[float, float]]  # each starting point's coverage, and its share of alpha


@dataclass(frozen=True, eq=False)
class Grid:
    """The cutoffs considered, lowest first. Coverage and risk are for the traffic's device mix."""

    cutoff: Floats
    accepted: Codes  # labelled cases
    coverage: Floats
    risk: Floats  # observed; NaN where nothing is accepted
    bound: Floats  # pointwise, not simultaneous: picking a cutoff by its bound forfeits the guarantee
    certified: Mask  # the guarantee holds for all of these at once, so any may be picked
    eligible: Mask  # certified (or, if empirical, observed to meet the target), with `min_coverage`

    def laxest_on_target(self, max_risk: float) -> float:
        """The lowest cutoff whose observed risk meets the target, or infinity."""
        return float(self.cutoff[within(self.risk, max_risk)].min(initial=np.inf))


@dataclass(frozen=True)
class Certificate:
    """The lowest eligible cutoff and its figures, all None when there is none, and the evidence."""

    threshold: float | None
    coverage: float | None
    risk: float | None
    bound: float | None
    guarantee: Literal["exact", "approximate", "none"]
    cases: int  # labelled, without those of always-reviewed devices
    receipts: int
    unlabelled: dict[str, float]  # devices whose lack of labels stops any certificate, with their shares of the traffic
    stray: dict[str, float]  # rare devices that the guarantee does not cover, with their shares
    grid: Grid


def certify(
    confidence: ArrayLike,
    errors: ArrayLike,
    max_risk: float,
    assurance: float = 0.95,
    pilot: tuple[ArrayLike, ...] | None = None,
    groups: ArrayLike | None = None,
    *,
    devices: ArrayLike | None = None,
    mix: Mapping[str, float] | None = None,
    always_review: Collection[str] = (),
    min_coverage: float = 0.0,
    empirical: bool = False,
    miss_rate: float = 0.0,
) -> Certificate:
    """The lowest threshold whose risk, per case, is at most `max_risk` with probability `assurance`.

    `confidence` is on any scale, and NaN counts as referred. `errors` is 1 where the predicted class is wrong.
    `groups` holds receipt ids. `mix` gives each of the `devices` its cases in the traffic, or its share. Cases of
    `always_review` devices are no evidence, and count against coverage. `empirical` uses the observed risk in place of
    a test, and guarantees nothing. `miss_rate` is the most of the model's errors, as a share, that `errors` may miss
    because a wrong label agrees with the prediction.

    `pilot` is `(confidence, errors)` of other receipts, optionally followed by their `groups` and `devices`. It chooses
    the grid and the starting points: a misleading pilot costs coverage, never the guarantee.

    Assumption: the receipts are independent, drawn like each device's traffic, and played no part in fitting the
    model or its temperature.

    Guarantee: `exact` when all receipts weigh the same and the captures of each agree. Without a pilot the cutoffs are
    these cases' own confidences, and exactness also needs errors not to grow rarer as confidence falls. Unequal or
    differing captures, or a mix unlike the labels', make it `approximate`: checked by simulation, not proven.
    """
    if not 0 <= miss_rate < 1:
        raise UsageError(f"miss_rate is {miss_rate}. Give a share from 0 to under 1, such as 0.2 for 20%.")
    noise = LabelNoise(miss_rate)
    cases = labelled_cases(confidence, errors, groups, devices, mix=mix, always_review=always_review, noise=noise)
    guide = None
    if pilot is not None:
        if not isinstance(pilot, tuple | list) or not 2 <= len(pilot) <= 4:
            raise UsageError("pilot must be (confidence, errors) of other cases, then optionally groups and devices.")
        weighting: dict[str, Any] = {"mix": mix, "always_review": always_review} if len(pilot) == 4 else {}
        try:
            guide = labelled_cases(*pilot, **weighting)
        except UsageError as error:
            raise UsageError(f"In the pilot, {error}") from None
    for name, value in (("max_risk", max_risk), ("assurance", assurance), ("min_coverage", min_coverage)):
        if not (0 <= value <= 1 if name == "min_coverage" else 0 < value < 1):
            raise UsageError(f"{name} is {value}. Give a share between 0 and 1, such as 0.05 for 5%.")
    return certify_cases(cases, max_risk, assurance, guide, min_coverage, empirical)


def certify_cases(
    cases: LabelledCases,
    max_risk: float,
    assurance: float,
    pilot: LabelledCases | None,
    min_coverage: float,
    empirical: bool,
    present_coverage: float | None = None,
) -> Certificate:
    """`certify`, for populations and limits that are already validated.

    With no pilot, most of alpha starts a little under `present_coverage`, that of the policy now in use.
    """
    if empirical or (pilot is not None and pilot.scored < SMALLEST_PILOT):
        pilot = None

    # The lowest confidence is always on the grid, so that "accept everything" is tested on every case.
    cutoffs = np.unique(np.concatenate([(pilot or cases).cutoffs(), cases.cutoffs()[-1:]]))
    if empirical and (best := lowest_risk_point(cases, min_coverage)):
        cutoffs = np.union1d(cutoffs, [best.cutoff])
    tally = cases.tally(cutoffs)

    certified = np.zeros(len(cutoffs), bool)
    if len(cutoffs) and not empirical and not cases.mix.unlabelled:
        receipt_share = float(cases.share(np.max(tally.heaviest)))
        plan = _AlphaPlan(
            cases.noise.observable(max_risk), 1 - assurance, min_coverage, receipt_share, present_coverage
        )
        certified = _fixed_sequence_test(tally.p_value(max_risk), plan.alphas(cutoffs, cases, pilot))

    meets = within(tally.risk, max_risk) if empirical else certified
    grid = Grid(
        cutoff=cutoffs,
        accepted=cases.accepted(cutoffs),
        coverage=cases.share(tally.accepted),
        risk=tally.risk,
        bound=tally.upper(assurance),
        certified=certified,
        eligible=meets & cases.covers(tally, min_coverage),
    )

    def chosen(values: Floats) -> float | None:
        return float(values[grid.eligible][0]) if grid.eligible.any() else None

    return Certificate(
        threshold=chosen(grid.cutoff),
        coverage=chosen(grid.coverage),
        risk=chosen(grid.risk),
        bound=chosen(grid.bound),
        guarantee="none" if empirical else "exact" if cases.exact else "approximate",
        cases=len(cases.confidence),
        receipts=cases.receipts,
        unlabelled=cases.mix.unlabelled,
        stray=cases.mix.stray,
        grid=grid,
    )


def _fixed_sequence_test(p_values: Floats, alphas: Floats) -> Mask:
    passed = np.zeros(len(p_values), bool)
    carried = 0.0
    for index in reversed(range(len(p_values))):
        carried += alphas[index]
        passed[index] = carried > 0 and p_values[index] <= carried
        if not passed[index]:
            carried = 0.0
    return passed


@dataclass(frozen=True)
class _AlphaPlan:
    """The starting points of the fixed-sequence test. They never depend on the errors of the cases under test."""

    max_risk: float  # as the labels would show it
    alpha: float  # 1 - assurance
    min_coverage: float
    receipt_share: float  # the largest share of the traffic that one receipt represents
    present_coverage: float | None

    def alphas(self, cutoffs: Floats, cases: LabelledCases, pilot: LabelledCases | None) -> Floats:
        """The alpha that is added to the sequence at each cutoff."""
        guide = pilot or cases
        coverage = guide.share(guide.tally(cutoffs).accepted)
        alphas = np.zeros(len(cutoffs))
        for start, part in self._default_starts() if pilot is None else self._pilot_starts(pilot):
            # The strictest cutoff with that coverage. The pilot's full coverage maps to the laxest cutoff.
            index = np.flatnonzero(coverage >= start - 1e-9)[-1] if start < coverage[0] - 1e-9 else 0
            alphas[index] += part * self.alpha
        return alphas

    def _least_coverage(self, part: float) -> float:
        """Under this coverage, even a cutoff with no errors could not pass with `part` of alpha."""
        return float(np.log(part * self.alpha) / np.log1p(-self.max_risk)) * self.receipt_share

    def _pilot_starts(self, pilot: LabelledCases) -> Starts:
        """Start at the pilot's smallest p-value, and at half that coverage in case it misleads or a device fails."""
        tally = pilot.tally(pilot.cutoffs())
        coverage = pilot.share(tally.accepted)
        usable = coverage >= max(self._least_coverage(1), self.min_coverage)
        if not usable.any():
            return [(1.0, 1.0)]
        # The raw minimum overfits: it lies just before a chance run of errors.
        side = int(SMOOTHING * len(coverage))
        log_p = np.pad(np.log(np.maximum(tally.p_value(self.max_risk), 1e-300)), side, mode="edge")
        smoothed = np.convolve(log_p, np.ones(2 * side + 1), mode="valid")
        best = float(coverage[usable][smoothed[usable].argmin()])
        second = max(best / 2, self._least_coverage(SECOND_START), self.min_coverage)
        return [(best, 1 - SECOND_START), (min(second, best), SECOND_START)]

    def _default_starts(self) -> Starts:
        """Equal shares of alpha at geometric steps of coverage: one more for each doubling of the sample size."""
        count = 1 + sum(self._least_coverage(1) * 2**doublings <= 1 for doublings in range(1, DEFAULT_STARTS))
        first = max(self._least_coverage(1 / count), self.min_coverage, DEFAULT_COVERAGE[0])
        starts = np.geomspace(first, max(first, DEFAULT_COVERAGE[1]), count).tolist()
        if not self.present_coverage:
            return [(start, 1 / count) for start in starts]
        known = max(START_MARGIN * self.present_coverage, self._least_coverage(KNOWN_START), self.min_coverage)
        return [(known, KNOWN_START), *((start, (1 - KNOWN_START) / count) for start in starts)]
