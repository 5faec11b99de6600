"""Confidence bounds on risk per case, with receipts as the independent units (clusters).

When every receipt has the same weight and its captures agree, these are exact Clopper-Pearson bounds. Otherwise they
are an approximation: the same beta quantiles, at an effective sample size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc, betaincinv

from reviewdesk.stats.arrays import Floats, Mask


def within(risk: ArrayLike, max_risk: float) -> Mask:
    """Whether an observed risk meets a target. Equality does, allowing for floating-point error."""
    return np.asarray(risk) <= max_risk * (1 + 1e-9)


@dataclass(frozen=True)
class LabelNoise:
    """What wrong labels do to the observed risk. The default is for labels that are right."""

    miss_rate: float = 0.0  # the most of the model's errors, as a share, that are hidden by a label that agrees
    spurious: float = 0.0  # the estimated part of the observed risk in which the label is wrong and the model right
    spurious_high: float = 0.0  # an upper bound on that

    def observable(self, risk: float) -> float:
        """The least that the labels would show of this true risk."""
        return risk * (1 - self.miss_rate)


CLEAN = LabelNoise()


@dataclass(frozen=True)
class Tally:
    """For each cutoff, sums over receipts of accepted weight, error weight, and their products."""

    accepted: Floats
    errors: Floats
    accepted_squared: Floats
    errors_squared: Floats
    products: Floats  # accepted * errors
    heaviest: float | Floats  # the weight of the pseudo-receipt: the largest total weight of one receipt
    noise: LabelNoise

    @property
    def risk(self) -> Floats:
        """The observed risk, less its spurious part; NaN where nothing is accepted."""
        return np.maximum(self.errors / np.where(self.accepted > 0, self.accepted, np.nan) - self.noise.spurious, 0)

    def upper(self, assurance: float) -> Floats:
        """One-sided upper bound on risk, for a cutoff fixed beforehand; 1 where nothing is accepted."""
        wrong, right = self._beta_parameters(error=1)
        return np.minimum(np.where(right > 0, betaincinv(wrong, right, assurance), 1) / (1 - self.noise.miss_rate), 1)

    def lower(self, assurance: float) -> Floats:
        """One-sided lower bound on risk, for a cutoff fixed beforehand; 0 where there is no error."""
        wrong, right = self._beta_parameters(error=0)
        return np.maximum(np.where(wrong > 0, betaincinv(wrong, right, 1 - assurance), 0) - self.noise.spurious_high, 0)

    def p_value(self, max_risk: float) -> Floats:
        """One-sided p-value for the null hypothesis that risk is at least `max_risk`."""
        wrong, right = self._beta_parameters(error=1)
        return np.where(right > 0, betaincc(wrong, right, self.noise.observable(max_risk)), 1.0)

    def _beta_parameters(self, error: int) -> tuple[Floats, Floats]:
        """Effective numbers of wrong and right receipts, after adding a pseudo-receipt of the largest weight.

        It is wrong for an upper bound and right for a lower one. With equal weights, that makes the beta quantile the
        Clopper-Pearson bound. With unequal ones, it also allows for a heavy error that the sample missed.
        """
        accepted = self.accepted + self.heaviest
        risk = np.minimum((self.errors + error * self.heaviest) / accepted, 1)
        squared_residuals = (
            self.errors_squared
            - 2 * risk * self.products
            + risk**2 * self.accepted_squared
            + (self.heaviest * (error - risk)) ** 2
        )
        binomial, kish = risk * (1 - risk), self.accepted_squared + self.heaviest**2
        implied = np.divide(squared_residuals, binomial, out=kish.copy(), where=binomial > 1e-9)
        size = accepted**2 / self._squared_weights(kish, implied)
        return risk * size, (1 - risk) * size

    def _squared_weights(self, kish: Floats, implied: Floats) -> Floats:
        """Take the smaller effective sample size: Kish's, or the one implied by the cluster-robust variance."""
        return np.maximum(kish, implied)
