"""The occlusion test's statistics: effects paired by case, the rank correlation of two maps, and the verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, stdtrit

from reviewdesk.stats.arrays import Floats
from reviewdesk.wording import listed

MIN_CASES = 5  # confident right cases with a region, for a class to be tested
MAX_CORRELATION = 0.5
MIN_CHANGE = 2  # grey levels
ROUNDING = 1e-5  # float32 noise, relative to the largest logit


def effects(before: ArrayLike, after: ArrayLike, target: int, margin: bool = False) -> Floats:
    """How far the target's logit falls from `before` (classes) to each row of `after`. Rounding counts as 0.

    With `margin`, it is the logit less the log-sum-exp of the others: the log odds of the class.
    """
    logits = np.vstack([before, after]).astype(np.float64)
    with np.errstate(invalid="ignore"):
        values = logits[:, target] - (logsumexp(np.delete(logits, target, axis=1), axis=1) if margin else 0)
        falls = values[0] - values[1:]
    noise = ROUNDING * np.abs(logits[0] if margin else logits[0, target]).max()
    return np.where(np.isfinite(falls), np.where(np.abs(falls) > noise, falls, 0), np.nan)


def excess(defect: float, background: float, ink: float, background_ink: float) -> float:
    """The defect's effect less the background's.

    The background's effect is scaled to the defect's ink if that raises it, so a model that only measures ink scores 0.
    """
    if background_ink > 0:
        background = max(background, background * ink / background_ink)
    return 0.0 if math.isclose(defect, background, rel_tol=1e-3) else defect - background


def altering(changes: Sequence[float]) -> list[bool]:
    """Whether each baseline alters a region enough to be a test, given the mean change that it makes to the pixels.

    Blurring what is already blurred, or painting blank paper white, does not test the model.
    """
    return [change >= max(MIN_CHANGE, max(changes) / 2) for change in changes]


def paired_interval(differences: Sequence[float]) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean difference, for independent cases. One case gives none."""
    if (count := len(differences)) < 2:
        return None, None
    mean, half_width = np.mean(differences), stdtrit(count - 1, 0.975) * np.std(differences, ddof=1) / math.sqrt(count)
    return float(mean - half_width), float(mean + half_width)


def rank_correlation(trained: Floats, randomised: Floats) -> float | None:
    """Spearman's correlation of two finite maps. It is 0 if one map is constant, and None if both are."""
    flat = [np.ptp(values) == 0 for values in (trained, randomised)]
    if any(flat):
        return None if all(flat) else 0.0
    return float(np.corrcoef(_ranks(trained), _ranks(randomised))[0, 1])


def _ranks(values: Floats) -> Floats:
    """Average ranks, as `scipy.stats.rankdata` gives them. Importing that would add half a second."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[inverse]


@dataclass(frozen=True)
class Effect:
    """Means over one class's right cases, or its wrong ones, under one baseline."""

    label: str
    right: bool
    baseline: str
    cases: int
    defect_effect: float
    background_effect: float
    excess: float
    low: float | None
    high: float | None
    alters: bool  # the baseline alters most of these defects
    peak_in_box: float | None = None  # the share of maps whose strongest patch touches the box; not used by the verdict

    @property
    def significant(self) -> bool:
        return self.low is not None and self.low > 0


def tested(found: Sequence[Effect]) -> dict[str, list[Effect]]:
    """The effects that decide the verdict, for each class that can be tested."""
    enough = [effect for effect in found if effect.right and effect.cases >= MIN_CASES]
    return {
        effect.label: [other for other in enough if other.label == effect.label] for effect in enough if effect.alters
    }


def verdict(found: Sequence[Effect], correlations: Sequence[float | None]) -> tuple[str, str]:
    """The verdict and its reason. `correlations` has each baseline's mean, or None if its maps were all flat."""
    classes, worst = tested(found), max((value for value in correlations if value is not None), default=None)
    against, doubts = [], []
    if no_effect := [label for label, each in classes.items() if not any(effect.significant for effect in each)]:
        against.append(
            f"For {listed(no_effect, most=10)}, neither baseline shows the defect to matter more than background."
        )
    if worst is None:
        doubts.append("The maps could not be compared with those of random weights.")
    elif worst >= MAX_CORRELATION:
        against.append(f"The maps hardly depend on the weights: random ones give a rank correlation of {worst:.2f}.")
    if against:
        return "not_supported", " ".join(against)

    if not classes:
        doubts.insert(0, "No class could be tested on its defect regions, and a map alone passes no model.")
    for label, each in classes.items():
        doubts += [
            f"For {label}, the {effect.baseline} baseline alters the defect and shows no effect, though the other does."
            for effect in each
            if effect.alters and not effect.significant
        ]
    if doubts:
        return "inconclusive", " ".join(doubts)
    return "supported", (
        f"For {listed(classes, most=10)}, hiding the defect matters more than hiding background, under each baseline "
        f"that alters it. The maps have a rank correlation of only {worst:.2f} with those of random weights."
    )
