"""Bounds on risk, with receipts as the evidence and cases as the thing counted.

When every receipt weighs the same and its captures agree, these are the exact binomial (Clopper-Pearson) bounds on
the receipts. Otherwise they are an approximation: the same beta distribution, at an effective number of receipts.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, betaincinv

from reviewdesk.stats.arrays import Floats


def within(risk: ArrayLike, max_risk: float) -> NDArray[np.bool_]:
    """Whether an observed risk meets a target. Equal meets it, however the weights were rounded."""
    return np.asarray(risk) <= max_risk * (1 + 1e-9)


@dataclass(frozen=True)
class Tally:
    """Sums over receipts, one entry a cutoff. A receipt adds the weight of its accepted cases, and of their errors."""

    accepted: Floats
    errors: Floats
    accepted_squared: Floats
    errors_squared: Floats
    products: Floats  # accepted * errors
    heaviest: float  # the most that one receipt could add

    @property
    def risk(self) -> Floats:
        """The observed risk; NaN where nothing is accepted."""
        return self.errors / np.where(self.accepted > 0, self.accepted, np.nan)

    def upper(self, assurance: float) -> Floats:
        """One-sided upper bound on risk, for a cutoff fixed beforehand; 1 where nothing is accepted."""
        wrong, right = self._with_one_more(error=1)
        return np.where(right > 0, betaincinv(wrong, right, assurance), 1.0)

    def lower(self, assurance: float) -> Floats:
        """One-sided lower bound on risk, for a cutoff fixed beforehand; 0 where there is no error."""
        wrong, right = self._with_one_more(error=0)
        return np.where(wrong > 0, betaincinv(wrong, right, 1 - assurance), 0.0)

    def p_value(self, max_risk: float) -> Floats:
        """The chance of so few errors, were the risk as high as `max_risk`."""
        wrong, right = self._with_one_more(error=1)
        return np.where(right > 0, betaincc(wrong, right, max_risk), 1.0)

    def _with_one_more(self, error: int) -> tuple[Floats, Floats]:
        """Effective numbers of wrong and right receipts, after one more of the heaviest kind, all wrong or all right.

        With equal receipts, the one more is what makes a beta quantile the exact binomial bound. With unequal ones it
        also stands for the heavy error that the sample happened to miss.
        """
        accepted = self.accepted + self.heaviest
        risk = np.minimum((self.errors + error * self.heaviest) / accepted, 1)
        scatter = (
            self.errors_squared
            - 2 * risk * self.products
            + risk**2 * self.accepted_squared
            + (self.heaviest * (error - risk)) ** 2
        )
        # The smaller of Kish's size and the one that the variance implies, so never more than there are receipts.
        binomial = risk * (1 - risk)
        implied = np.divide(scatter, binomial, out=np.zeros_like(risk), where=binomial > 1e-9)
        size = accepted**2 / np.maximum(self.accepted_squared + self.heaviest**2, implied)
        return risk * size, (1 - risk) * size
