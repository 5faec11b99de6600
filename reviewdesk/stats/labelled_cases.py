"""Labelled cases, validated, weighted and sorted once, so that any cutoff can be tallied."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reviewdesk.errors import UsageError
from reviewdesk.stats.arrays import Codes, Floats, Mask
from reviewdesk.stats.bounds import CLEAN, LabelNoise, Tally
from reviewdesk.stats.mix import Mix, weigh

GRID = 200  # cutoffs


@dataclass(frozen=True, eq=False)
class LabelledCases:
    """One population, from `labelled_cases`: most confident first, and without the always-reviewed devices."""

    confidence: Floats  # -inf for a case that could not be scored
    errors: Mask
    receipt: Codes
    device: Codes  # into `devices`
    weight: Floats
    position: Codes  # of each case in the arrays that were given
    devices: dict[str, int]  # each device's number of receipts, in order of name
    mix: Mix
    noise: LabelNoise

    @cached_property
    def receipts(self) -> int:
        return int(np.count_nonzero(np.bincount(self.receipt)))

    @cached_property
    def scored(self) -> int:
        return int(np.count_nonzero(self.confidence > -np.inf))

    @cached_property
    def exact(self) -> bool:
        """Whether bounds are exact: every receipt weighs the same, and its captures agree."""
        counted = self.weight > 0
        receipt = self.receipt[counted]
        weights = np.bincount(receipt, self.weight[counted])[receipt]
        one_capture = np.zeros(receipt.max(initial=0) + 1, np.intp)
        one_capture[receipt] = np.flatnonzero(counted)
        return np.allclose(weights, weights[:1], rtol=1e-9) and all(
            np.array_equal(values[counted], values[one_capture[receipt]]) for values in (self.confidence, self.errors)
        )

    def cutoffs(self, most: int | None = GRID) -> Floats:
        """Weighted quantiles of confidence, strictest first, repeated where cases tie. `None` gives them all."""
        usable = np.isfinite(self.confidence) & (self.weight > 0)
        values = self.confidence[usable]
        if most is None or len(values) <= most:
            return values
        mass = np.cumsum(self.weight[usable])
        return values[np.searchsorted(mass, np.arange(1, most + 1) / most * mass[-1] * (1 - 1e-12))]

    def accepted(self, cutoffs: ArrayLike) -> Codes:
        """How many cases each cutoff accepts. They are a prefix of the cases."""
        return np.searchsorted(-self.confidence[: self.scored], -np.asarray(cutoffs, np.float64), side="right")

    def share(self, weight: ArrayLike) -> Floats:
        """An amount of weight as a share of all traffic, always-reviewed devices included."""
        return np.asarray(weight) / (self._total or 1.0) * (1 - self.mix.reviewed)

    def covers(self, tally: Tally, min_coverage: float) -> Mask:
        """Whether each cutoff accepts something, and at least `min_coverage`."""
        coverage = self.share(tally.accepted)
        return (coverage > 1e-12) & (coverage >= min_coverage - 1e-9)

    def tally(self, cutoffs: ArrayLike, growth: Floats | None = None) -> Tally:
        """The sums at each cutoff. `growth` projects them to that many times each device's receipts."""
        single = self.weight if growth is None else self.weight / growth[self.device]
        heaviest = float(np.bincount(self.receipt, single).max(initial=0)) or 1.0
        return Tally(**self._sums(cutoffs, self.errors, growth), heaviest=heaviest, noise=self.noise)

    def total(self, values: Floats, cutoffs: ArrayLike) -> Floats:
        """The sum of `values` over the cases that each cutoff accepts."""
        return np.concatenate([[0.0], np.cumsum(values)])[self.accepted(cutoffs)]

    def coverage(self, cutoff: float) -> float:
        """The accepted share of these cases' weight. Always-reviewed devices play no part."""
        return float(self.weight[: self.accepted(cutoff)].sum() / (self._total or 1))

    @cached_property
    def by_device(self) -> dict[str, Self]:
        """Each device's cases as a separate population."""
        order = np.argsort(self.device, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(self.device))[:-1])
        return {name: self._of_device(name, rows) for name, rows in zip(self.devices, parts, strict=False)}

    def _of_device(self, name: str, rows: Codes) -> Self:
        return replace(
            self,
            confidence=self.confidence[rows],
            errors=self.errors[rows],
            receipt=np.unique(self.receipt[rows], return_inverse=True)[1],
            device=np.zeros(len(rows), np.intp),
            weight=np.ones(len(rows)),
            position=self.position[rows],
            devices={name: self.devices[name]},
            mix=Mix({name: 1.0}, 0.0, {}, {}),
        )

    def _sums(self, cutoffs: ArrayLike, errors: Mask, growth: Floats | None) -> dict[str, Any]:
        scaled = self.weight if growth is None else self.weight / np.sqrt(growth)[self.device]
        squares = self._receipt_products(scaled, scaled * errors)
        names = ("accepted", "errors", "accepted_squared", "errors_squared", "products")
        steps = (self.weight, self.weight * errors, *squares)
        return {name: self.total(values, cutoffs) for name, values in zip(names, steps, strict=True)}

    def _receipt_products(self, weight: Floats, wrong: Floats) -> tuple[Floats, Floats, Floats]:
        """What each case adds to the square of its receipt's weight, to that of its errors, and to their product."""
        weight_before, wrong_before = self._earlier_captures(weight), self._earlier_captures(wrong)
        products = weight * (wrong_before + wrong) + wrong * weight_before
        return weight * (2 * weight_before + weight), wrong * (2 * wrong_before + wrong), products

    @cached_property
    def _total(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def _by_receipt(self) -> tuple[Codes, Codes]:
        """The order that brings each receipt's captures together, and where each one's receipt starts in it."""
        order = np.argsort(self.receipt, kind="stable")
        sizes = np.bincount(self.receipt)
        return order, np.repeat(np.cumsum(sizes) - sizes, sizes)

    def _earlier_captures(self, values: Floats) -> Floats:
        """For each case, the sum of `values` over the captures of its receipt that come before it."""
        earlier = np.zeros(len(values))
        if self.receipts < len(values):
            order, first = self._by_receipt
            running = np.concatenate([[0.0], np.cumsum(values[order])])
            earlier[order] = running[:-1] - running[first]
        return earlier


def labelled_cases(
    confidence: ArrayLike,
    errors: ArrayLike,
    groups: ArrayLike | None = None,
    devices: ArrayLike | None = None,
    *,
    mix: Mapping[str, float] | None = None,
    always_review: Collection[str] = (),
    noise: LabelNoise = CLEAN,
) -> LabelledCases:
    """Validate one population, and post-stratify it to the traffic's device mix.

    `confidence` is on any scale; NaN counts as referred. `errors` is 1 where the predicted class is wrong. `groups`
    holds receipt ids. `mix` gives each device's cases in the traffic, or its share; without it the labelled cases' own
    mix is used. Cases of `always_review` devices are no evidence on risk, and count against coverage.
    """
    scores, wrong = _numbers("confidence", confidence), _numbers("errors", errors)
    count = len(scores)
    _check_length("errors", wrong, count)
    scores = np.where(np.isnan(scores), -np.inf, scores)
    wrong = np.where(scores == -np.inf, 0, wrong)
    if (bad := np.flatnonzero((wrong != 0) & (wrong != 1))).size:
        raise UsageError(f"errors[{bad[0]}] is {wrong[bad[0]]:g}. Give 1 where the prediction is wrong, else 0.")
    if devices is None and (mix is not None or always_review):
        raise UsageError("mix and always_review need each case's device. Give devices too.")
    if isinstance(always_review, str):
        always_review = [always_review]

    receipt = np.arange(count) if groups is None else _encode("groups", groups, count)[1]
    names, device = (["unknown"], np.zeros(count, np.intp)) if devices is None else _encode("devices", devices, count)
    names = [str(name) for name in names]
    cases = dict(zip(names, np.bincount(device).tolist(), strict=False))
    pairs = np.sort(device * count + receipt)
    distinct = pairs[np.diff(pairs, prepend=-1) > 0]
    receipts = dict(zip(names, np.bincount(distinct // max(count, 1)).tolist(), strict=False))
    mix = None if mix is None else {str(name): share for name, share in mix.items()}
    weighted = weigh(cases, receipts, mix, [str(name) for name in always_review]) if count else Mix({}, 0.0, {}, {})

    kept = {name: code for code, name in enumerate(sorted(weighted.weights))}
    device = np.array([kept.get(name, -1) for name in names], np.intp)[device]
    rows = np.flatnonzero(device >= 0)
    rows = rows[np.argsort(-scores[rows])]
    return LabelledCases(
        confidence=scores[rows],
        errors=wrong[rows] == 1,
        receipt=receipt[rows],
        device=device[rows],
        weight=np.array([weighted.weights[name] for name in kept])[device[rows]],
        position=rows,
        devices={name: receipts[name] for name in kept},
        mix=weighted,
        noise=noise,
    )


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must hold one number for each case: {error}") from None
    if numbers.ndim != 1:
        raise UsageError(f"{name} has shape {numbers.shape}. Give one number for each case.")
    return numbers


def _check_length(name: str, values: NDArray[Any], count: int) -> None:
    if values.shape != (count,):
        raise UsageError(f"{name} has shape {values.shape}, and confidence has {count} cases. Give one for each case.")


def _encode(name: str, ids: ArrayLike, count: int) -> tuple[list[Any], Codes]:
    """The distinct ids, and each case's index among them."""
    values = ids if isinstance(ids, np.ndarray) else np.asarray(ids, object)
    _check_length(name, values, count)
    if values.dtype.kind in "iu":
        numbers, codes = np.unique(values, return_inverse=True)
        return numbers.tolist(), codes
    places: dict[Any, int] = {}
    codes = np.fromiter((places.setdefault(value, len(places)) for value in values.tolist()), np.intp, count)
    if any(value is None or value != value for value in places):
        raise UsageError(f"{name} has a missing value. Give one for each case.")
    return list(places), codes
