"""A probability sample of the traffic, labelled by people: its weights, and allowances for their errors.

The estimate and its allowances are those of the SQL macro `error_share`, at any cutoff and for any model.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from reviewdesk.stats.arrays import Codes, Floats, Mask
from reviewdesk.stats.bounds import CLEAN, LabelNoise, Tally
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases

SAMPLE_GRID = 1000  # cutoffs
FALSE_ERROR_MARGIN = 1.4  # as in `error_share`


class DeskRates(NamedTuple):
    """How far the desk's labels can be trusted. All but the last are columns of `review_reliability`."""

    miss_rate: float = 0.0
    dispute_upheld_rate: float = 1.0
    error_upheld_rate: float = 1.0
    false_error_rate: float = 0.0
    disagreement_rate: float = 0.0  # of two reviewers on a referral, which is about twice one reviewer's error rate


class LabelAssessment(NamedTuple):
    """What each sampled case's label says about one model's prediction."""

    possible: Mask  # an error, or not settled: the upper bound counts these
    settled: Mask  # an error on a settled label: the lower bound counts these
    expected: Floats  # the chance of an error
    labelled: Mask
    unadjudicated: Mask  # a settled error that rests on reviewers alone
    unchecked: Mask  # one reviewer's label, which nobody would have checked had it contradicted this model
    miss_rate: float  # the most of the errors that labels which agree with the model may hide


def assess_labels(
    status: NDArray[np.str_], wrong: Mask, as_decided: Mask, audit: Mask, weight: Floats, rates: DeskRates
) -> LabelAssessment:
    """`status` is from the SQL macro `label_status`, or `unlabelled`. `wrong` is true where there is no label.

    `as_decided` marks the predictions that equal the one which the desk's protocol followed, and `audit` the cases
    that were accepted then.
    """
    labelled, lone = status != "unlabelled", status == "one_reviewer"
    unsettled = status == "unsettled"
    settled = wrong & labelled & ~unsettled
    unadjudicated = settled & as_decided & (status == "unadjudicated")
    upheld = rates.dispute_upheld_rate
    expected = np.where(unadjudicated, rates.error_upheld_rate, settled)
    expected = np.where(unsettled, np.where(wrong, upheld, 1 - upheld), expected)
    # Errors gather among the few referrals, so a share over all the weight would understate their misses.
    right = weight * (labelled & ~unsettled & ~wrong)
    lone_share = max(right[part & lone].sum() / (right[part].sum() or 1) for part in (audit, ~audit))
    unchecked = lone & ~(audit & as_decided)
    return LabelAssessment(
        wrong | unsettled, settled, expected, labelled, unadjudicated, unchecked, rates.miss_rate * lone_share
    )


@dataclass(frozen=True)
class SampleTally(Tally):
    """The sums of a sample with known chances. Its bounds are Fay and Feuer's gamma interval, where risk is small."""

    estimate: Floats
    least: "SampleTally | None"  # of the settled errors alone
    false_errors: Floats  # the most of their risk that may be reviewers' mistakes

    @property
    def risk(self) -> Floats:
        return self.estimate

    def lower(self, assurance: float) -> Floats:
        return np.maximum(Tally.lower(self.least or self, assurance) - self.false_errors, 0)

    def _squared_weights(self, kish: Floats, implied: Floats) -> Floats:
        """Kish's size ignores that most errors lie among the referrals, which are all labelled."""
        return implied


@dataclass(frozen=True, eq=False)
class SampledCases(LabelledCases):
    labels: LabelAssessment  # in the order of the arrays that were given
    rates: DeskRates

    @cached_property
    def exact(self) -> bool:
        return False

    def cutoffs(self, most: int | None = SAMPLE_GRID) -> Floats:
        return super().cutoffs(most)

    def tally(self, cutoffs: ArrayLike, growth: Floats | None = None) -> SampleTally:
        def total(values: Floats | Mask) -> Floats:
            return self.total(self.weight * values[self.position], cutoffs)

        found, rates = self.labels, self.rates
        worst, best = (self._sums(cutoffs, errors, growth) for errors in (self.errors, found.settled[self.position]))
        accepted, labelled = np.maximum(worst["accepted"], 1e-9), total(found.labelled)
        estimate = np.divide(total(found.expected), labelled, out=np.ones_like(labelled), where=labelled > 0)
        false_share = np.minimum(FALSE_ERROR_MARGIN * rates.false_error_rate * accepted / (best["errors"] + 1e-9), 1)
        false_errors = false_share * total(found.unadjudicated) + rates.disagreement_rate * total(found.unchecked)
        shared = {
            # The mean weight of the accepted traffic, where a labelled set takes its largest.
            "heaviest": np.where(worst["accepted"] > 0, worst["accepted_squared"] / accepted, 1),
            "estimate": np.where(worst["accepted"] > 0, estimate, np.nan),
            "false_errors": false_errors / accepted,
        }
        least = SampleTally(**best, **shared, noise=CLEAN, least=None)
        return SampleTally(**worst, **shared, noise=self.noise, least=least)

    def _of_device(self, name: str, rows: Codes) -> Self:
        return replace(super()._of_device(name, rows), weight=self.weight[rows])


def sampled_cases(
    confidence: Floats,
    found: LabelAssessment,
    weight: Floats,
    rates: DeskRates,
    groups: ArrayLike | None = None,
    devices: NDArray[np.str_] | None = None,
    always_review: Collection[str] = (),
) -> SampledCases:
    """`labelled_cases`, for cases that each stand for `weight` cases of the traffic."""
    noise = LabelNoise(found.miss_rate)
    cases = labelled_cases(confidence, found.possible, groups, devices, always_review=always_review, noise=noise)
    kept = weight[cases.position]
    mix = replace(cases.mix, reviewed=max(1 - float(kept.sum() / (weight.sum() or 1)), 0) if always_review else 0.0)
    return SampledCases(**vars(replace(cases, weight=kept, mix=mix)), labels=found, rates=rates)
