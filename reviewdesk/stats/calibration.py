"""Temperature scaling, and calibration metrics: log loss, reliability bins and expected calibration error."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from reviewdesk.errors import UsageError
from reviewdesk.stats.arrays import Codes, Floats, Mask

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.01, 100.0
BINS = 10
HIGH_CONFIDENCE = 0.9
THIN = 100  # cases

# A rounded zero may stand for a far smaller probability. If lowering such logits by a fifth (at four decimals, dividing
# the probabilities by ten) moves the temperature by over a tenth, the scores do not determine it.
DEEPER_ZERO, MAX_ROUNDING_EFFECT = 1.2, 0.1

IMPOSSIBLE = -1e30  # stands for a gap of -inf, so that probability * gap is 0 and not NaN
IMPOSSIBLE_LOSS = -np.log(np.finfo(np.float64).eps)
WIDEST_GAP = 30  # of scaled logits. Beyond about 36, a confidence rounds to 1
BLOCK = 2**16  # logits at a time, which fit the processor's cache
WARM_START = 20_000  # cases. A large set is first fitted on a subsample of about this size


@dataclass(frozen=True)
class ReliabilityBin:
    """The cases with `low` <= confidence < `high`; the last bin includes 1. Its means are None when it is empty."""

    low: float
    high: float
    cases: int
    confidence: float | None
    accuracy: float | None


@dataclass(frozen=True)
class CalibrationFigures:
    """One slice at one temperature. Its means are None when it has no scored case."""

    cases: int  # scored
    unscored: int  # left out for a NaN or +inf logit, or for having no finite one
    thin: bool  # too few cases to judge
    accuracy: float | None
    log_loss: float | None  # a true class of probability 0 counts as float64's epsilon
    calibration_error: float | None  # ECE: the mean over cases of their bin's |accuracy - confidence|
    high_confidence_cases: int  # at `HIGH_CONFIDENCE` or above
    high_confidence_errors: int
    bins: tuple[ReliabilityBin, ...]


@dataclass(frozen=True)
class TemperatureFit:
    temperature: float
    at_limit: bool  # no interior optimum: every case is right, or wrong, or the best fit is outside the range
    top_classes_unchanged: bool
    before: CalibrationFigures
    after: CalibrationFigures
    too_rounded: bool = False  # the fit would depend on what the zeros stand for, so the temperature is left at 1


def fit_temperature(logits: ArrayLike, labels: ArrayLike) -> TemperatureFit:
    """The maximum-likelihood temperature, from 0.01 to 100.

    `logits` is (cases, classes); logarithms of probabilities will do, -inf included. `labels` holds each true class's
    position. Cases that cannot be scored are left out, and counted. Assumption: the model was not trained on these
    cases. The fit promises nothing about risk.
    """
    scores = _read(logits, labels)
    if not len(scores.right):
        raise UsageError("No case has usable logits. Give at least one labelled case whose logits are finite.")
    temperature, at_limit = _maximum_likelihood(scores)
    return TemperatureFit(
        temperature=temperature,
        at_limit=at_limit or not scores.right.any(),
        top_classes_unchanged=all(
            np.array_equal(block == 0, block / temperature == 0) for block in _blocks(scores.gaps)
        ),
        before=_figures(scores, 1.0),
        after=_figures(scores, temperature),
    )


def fit_rounded_temperature(logits: Floats, labels: ArrayLike, zeros: Mask) -> TemperatureFit:
    """`fit_temperature`, for logarithms of probabilities. `zeros` marks the logits that stand in for a rounded zero."""
    fit = fit_temperature(logits, labels)
    if not zeros.any():
        return fit
    other, _ = _maximum_likelihood(_read(np.where(zeros, DEEPER_ZERO * logits, logits), labels))
    if abs(other / fit.temperature - 1) <= MAX_ROUNDING_EFFECT:
        return fit
    return replace(fit, temperature=1.0, at_limit=False, after=fit.before, too_rounded=True)


def calibration_figures(logits: ArrayLike, labels: ArrayLike, temperature: float = 1.0) -> CalibrationFigures:
    """Log loss, reliability bins, calibration error and high-confidence errors of any slice, even an empty one."""
    return _figures(_read(logits, labels), temperature)


@dataclass(frozen=True)
class _Scores:
    gaps: Floats  # (cases, classes): each logit less its case's highest
    label_gaps: Floats
    right: Mask
    unscored: int


def _read(logits: ArrayLike, labels: ArrayLike) -> _Scores:
    try:
        gaps = np.array(logits, np.float64)
    except (TypeError, ValueError):
        raise UsageError("logits must be numbers, in one row a case and one column a class.") from None
    if gaps.shape == (0,):
        gaps = gaps.reshape(0, 2)
    if gaps.ndim != 2 or gaps.shape[1] < 2:
        raise UsageError(
            f"logits has shape {gaps.shape}. Give one row a case and one column a class, of at least two. "
            "A binary model's single logit z is the row (0, z)."
        )
    truth = _read_labels(labels, *gaps.shape)

    top = gaps.argmax(axis=1)  # points at a NaN when there is one
    highest = gaps[np.arange(len(gaps)), top]
    scored = np.isfinite(highest)
    if not scored.all():
        gaps, truth, top, highest = gaps[scored], truth[scored], top[scored], highest[scored]
    with np.errstate(over="ignore"):
        gaps -= highest[:, None]
    np.maximum(gaps, IMPOSSIBLE, out=gaps)
    return _Scores(gaps, gaps[np.arange(len(gaps)), truth], top == truth, int(np.count_nonzero(~scored)))


def _read_labels(labels: ArrayLike, cases: int, classes: int) -> Codes:
    way_out = f"Give each case's true class as its position among the logits, 0 to {classes - 1}."
    try:
        truth = np.asarray(labels, np.float64)
    except (TypeError, ValueError):
        raise UsageError(f"labels are not numbers. {way_out}") from None
    if truth.shape != (cases,):
        raise UsageError(f"labels has shape {truth.shape}, and logits has {cases} cases. {way_out}")
    if (bad := np.flatnonzero((truth != np.floor(truth)) | (truth < 0) | (truth >= classes))).size:
        raise UsageError(f"labels[{bad[0]}] is {truth[bad[0]]:g}. {way_out}")
    return truth.astype(np.intp)


def _blocks(gaps: Floats) -> Iterator[Floats]:
    rows = max(1, BLOCK // gaps.shape[1])
    return (gaps[start : start + rows] for start in range(0, max(len(gaps), 1), rows))


def _maximum_likelihood(scores: _Scores) -> tuple[float, bool]:
    """The temperature, and whether it is at a limit."""
    gaps, label_gaps = scores.gaps, scores.label_gaps
    possible = label_gaps > IMPOSSIBLE  # a label of probability 0 has it at every temperature
    if not possible.any():
        return MAX_TEMPERATURE, True
    if not possible.all():
        gaps, label_gaps = gaps[possible], label_gaps[possible]
    if not label_gaps.any():
        # With every case right, lower is always more likely. Stop before confidences round to 1 and lose their order.
        widest = -gaps.min(initial=0, where=gaps > IMPOSSIBLE)
        return float(np.clip(widest / WIDEST_GAP, MIN_TEMPERATURE, 1)) if widest else 1.0, True

    temperature = 1.0
    if (stride := len(gaps) // WARM_START) > 1:
        temperature = _newton(gaps[::stride], label_gaps[::stride], temperature)
    temperature = _newton(gaps, label_gaps, temperature)
    return temperature, temperature in (MIN_TEMPERATURE, MAX_TEMPERATURE)


def _newton(gaps: Floats, label_gaps: Floats, temperature: float) -> float:
    """Newton's method on the log-temperature, safeguarded by bisection. The log loss has one minimum.

    scipy's `brentq` needs more passes over the logits, and takes up to three times as long.
    """
    low, high = MIN_TEMPERATURE / 2, MAX_TEMPERATURE * 2  # outside the range, so that a limit itself can be tried
    for _ in range(100):
        expected, variance = _gap_moments(gaps, temperature)
        score = expected - label_gaps.mean()
        low, high = (temperature, high) if score > 0 else (low, temperature)
        step = np.clip(score * temperature / max(variance, 1e-300), -2, 2)
        proposal = float(np.clip(temperature * np.exp(step), MIN_TEMPERATURE, MAX_TEMPERATURE))
        if abs(proposal / temperature - 1) < 1e-6:
            return proposal
        temperature = (
            proposal if low < proposal < high else float(np.clip(np.sqrt(low * high), MIN_TEMPERATURE, MAX_TEMPERATURE))
        )
    return temperature


def _gap_moments(gaps: Floats, temperature: float) -> tuple[float, float]:
    """The mean and variance of a case's gap under its own probabilities, averaged over the cases."""
    means = variances = 0.0
    for block in _blocks(gaps):
        odds = np.exp(block / temperature)
        total = np.einsum("ij->i", odds)
        odds *= block
        mean = np.einsum("ij->i", odds) / total
        means += mean.sum()
        variances += (np.einsum("ij,ij->i", odds, block) / total - mean**2).sum()
    return means / len(gaps), variances / len(gaps)


def _figures(scores: _Scores, temperature: float) -> CalibrationFigures:
    totals = np.concatenate([np.exp(block / temperature).sum(axis=1) for block in _blocks(scores.gaps)])
    confidence = 1 / totals
    losses = np.where(scores.label_gaps > IMPOSSIBLE, np.log(totals) - scores.label_gaps / temperature, IMPOSSIBLE_LOSS)

    # A probability of .9 can come back from its logarithm as .8999999999999999, and still belongs with .9.
    nudged = confidence + 1e-12
    high = nudged >= HIGH_CONFIDENCE
    place = np.minimum((nudged * BINS).astype(np.intp), BINS - 1)
    counts, claimed, right = (np.bincount(place, values, BINS) for values in (None, confidence, scores.right))
    cases = len(confidence)
    return CalibrationFigures(
        cases=cases,
        unscored=scores.unscored,
        thin=cases < THIN,
        accuracy=_mean(right.sum(), cases),
        log_loss=_mean(losses.sum(), cases),
        calibration_error=_mean(np.abs(right - claimed).sum(), cases),
        high_confidence_cases=int(high.sum()),
        high_confidence_errors=int((high & ~scores.right).sum()),
        bins=tuple(
            ReliabilityBin(
                index / BINS, (index + 1) / BINS, count, _mean(claimed[index], count), _mean(right[index], count)
            )
            for index, count in enumerate(counts.tolist())
        ),
    )


def _mean(total: float, count: int) -> float | None:
    return float(total / count) if count else None
