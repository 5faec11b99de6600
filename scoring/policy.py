"""The decision rule. It applies to images and to scored logs alike, and does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FALLBACKS = ("missing_image", "unreadable_image", "several_pages", "nonfinite_logits", "missing_scores")
SATURATED = 1 - 1e-12  # from here up, a float64 confidence has too few digits left to rank cases
STORED_SCORES = pa.schema(
    {
        "logits": pa.list_(pa.float64()),
        "top_probability": pa.float64(),
        "logged_class": pa.string(),
        "logged_confidence": pa.float64(),
        "fallback": pa.string(),
    }
)


def top_class(logits: NDArray[np.floating], temperature: float = 1.0) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each row's most likely class, and its probability after temperature scaling, in float64."""
    logits = np.asarray(logits, np.float64)  # (cases, classes)
    index = logits.argmax(axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = (logits - np.take_along_axis(logits, index[:, None], axis=1)) / temperature
        return index, 1 / np.exp(gaps).sum(axis=1)


def log_odds(logits: NDArray[np.floating], temperature: float = 1.0) -> NDArray[np.float64]:
    """ln(confidence / (1 - confidence)). It ranks rows as their confidence does, and does not saturate."""
    ordered = np.sort(np.asarray(logits, np.float64), axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        return -np.logaddexp.reduce((ordered[:, :-1] - ordered[:, -1:]) / temperature, axis=1)


def as_matrix(logits: pa.ChunkedArray, classes: int, missing: float = np.nan) -> NDArray[np.float64]:
    """A column of logits as (cases, classes). A case that has none gets a row of `missing`."""
    matrix = np.full((len(logits), classes), missing, np.float64)
    matrix[logits.is_valid().to_numpy()] = pc.list_flatten(logits).to_numpy().reshape(-1, classes)
    return matrix


def as_lists(logits: NDArray[np.floating], missing: NDArray[np.bool_]) -> pa.Array:
    """The inverse of `as_matrix`."""
    values = np.asarray(logits, np.float64).ravel()
    return pa.FixedSizeListArray.from_arrays(values, logits.shape[1], mask=pa.array(missing)).cast(
        pa.list_(pa.float64())
    )


@dataclass(frozen=True)
class Policy:
    classes: tuple[str, ...]
    threshold: float
    temperature: float = 1.0
    always_review: tuple[str, ...] = ()
    selection_score: bool = False  # confidences come with the cases, on the user's own scale
    min_log_odds: float | None = None  # refines a threshold of `SATURATED`
    format_version: int = 2  # of its release, which says how its scores are read
    # A device that is not listed has `threshold`, which is then the strictest of them.
    device_thresholds: Mapping[str, float] = field(default_factory=dict)
    device_min_log_odds: Mapping[str, float] = field(default_factory=dict)

    @property
    def needs_raw_floats(self) -> bool:
        """Whether the threshold may be a float32 with its rounding error, as format 1 read one: 0.9900000095."""
        return self.format_version == 1 and self.threshold != round(self.threshold, 8)

    def predict(self, logits: NDArray[np.floating], fallback: pa.Array) -> pa.Table:
        """`logits`, `predicted_class`, `confidence` and `fallback`, which is NULL for a case that could be scored.

        Rows of `logits` whose `fallback` is already set are ignored.
        """
        nonfinite = pc.if_else(~np.isfinite(logits).all(axis=1), "nonfinite_logits", None)
        fallback = pc.coalesce(fallback.cast(pa.string()), nonfinite)
        failed = fallback.is_valid().to_numpy(zero_copy_only=False)
        index, confidence = top_class(logits, self.temperature)
        return pa.table(
            {
                "logits": as_lists(logits, failed),
                "predicted_class": pa.array(self.classes).take(pa.array(index, mask=failed)),
                "confidence": pa.array(confidence, mask=failed),
                "fallback": fallback,
            }
        )

    def predict_stored(self, cases: pa.Table) -> pa.Table:
        """What `predict` gives, for cases that came with their scores, in the columns of `STORED_SCORES`."""
        fallback = cases["fallback"].combine_chunks()
        if cases["logits"].null_count == len(cases):
            given = [cases["logits"], cases["logged_class"], cases["logged_confidence"], fallback]
            return pa.table(given, ["logits", "predicted_class", "confidence", "fallback"])
        predictions = self.predict(as_matrix(cases["logits"], len(self.classes), missing=0), fallback)
        if self.temperature != 1:
            return predictions
        # Use a logged probability as given: a round trip through its logarithm could put it just under the threshold.
        confidence = pc.coalesce(cases["top_probability"], predictions["confidence"])
        return predictions.drop_columns("confidence").append_column("confidence", confidence)

    def predict_as_logged(self, cases: pa.Table) -> pa.Table:
        """What `predict_stored` gives, except that a `logged_class` is kept, with its own probability as confidence."""
        predictions, logged = self.predict_stored(cases), cases["logged_class"]
        if len(cases) in (logged.null_count, cases["logits"].null_count):
            return predictions
        logits = as_matrix(cases["logits"], len(self.classes), missing=0)
        index = pc.index_in(logged, pa.array(self.classes)).fill_null(-1).to_numpy()
        is_logged = (index >= 0) & cases["logits"].is_valid().to_numpy()
        with np.errstate(over="ignore"):
            gap = np.where(is_logged, logits[np.arange(len(cases)), index] - logits.max(axis=1), 0)
        logged_columns = {
            "predicted_class": pc.if_else(is_logged, logged, predictions["predicted_class"]),
            "confidence": pc.multiply(predictions["confidence"], np.exp(gap / self.temperature)),
        }
        return pa.table({name: predictions[name] for name in predictions.column_names} | logged_columns)

    def rank(self, predictions: pa.Table) -> NDArray[np.float64]:
        """What cases are ordered by: the confidence, or where that is saturated the log-odds, which are over 1."""
        rank = np.array(predictions["confidence"].to_numpy(), np.float64)
        saturated = (rank >= SATURATED) & predictions["logits"].is_valid().to_numpy()
        logits = as_matrix(predictions["logits"].filter(saturated), len(self.classes))
        rank[saturated] = np.minimum(log_odds(logits, self.temperature), np.finfo(float).max)
        return rank

    @property
    def cutoff(self) -> float:
        """The lowest confidence, or log-odds, that is accepted from a device that has no threshold of its own."""
        return self.threshold if self.min_log_odds is None else self.min_log_odds

    @property
    def device_cutoffs(self) -> dict[str, float]:
        """The `cutoff` of each device that has a threshold of its own."""
        return {**self.device_thresholds, **self.device_min_log_odds}

    def with_aliases(self, names: Mapping[str, str]) -> "Policy":
        """The policy for devices that have several names. `names` gives the device that each alias stands for.

        Every name of a device is always reviewed if one is, and has the strictest threshold that any of them has.
        """
        reviewed, cutoffs = set(self.always_review), self.device_cutoffs
        thresholds, refinements = dict(self.device_thresholds), dict(self.device_min_log_odds)
        for device in set(names.values()):
            same = {device, *(alias for alias in names if names[alias] == device)}
            if same & reviewed:
                reviewed |= same
            if known := same & cutoffs.keys():
                strictest = max(known, key=cutoffs.__getitem__)
                for values in (thresholds, refinements):
                    if strictest in values:
                        values |= dict.fromkeys(same, values[strictest])
        return replace(
            self, always_review=tuple(sorted(reviewed)), device_thresholds=thresholds, device_min_log_odds=refinements
        )

    def is_confident(self, logits: NDArray[np.floating], device: str | None = None) -> NDArray[np.bool_]:
        """Whether each row of logits reaches the threshold of `device`."""
        devices = pa.repeat(pa.scalar(device, pa.string()), len(logits))
        return self.reaches_threshold(self.predict(logits, pa.nulls(len(logits))), devices)

    def thresholds_reached(self, logits: NDArray[np.floating]) -> NDArray[np.intp]:
        """How many of the thresholds each row reaches. Rows with equal counts are decided alike on any device."""
        cutoffs = np.unique([self.cutoff, *self.device_cutoffs.values()])
        score = self._score(self.predict(logits, pa.nulls(len(logits))))
        return np.where(np.isnan(score), 0, np.searchsorted(cutoffs, score, side="right"))

    def reaches_threshold(self, predictions: pa.Table, devices: pa.Array | None = None) -> NDArray[np.bool_]:
        """Whether each case reaches its device's threshold. Without `devices`, every device is unknown."""
        if devices is None or not (own := self.device_cutoffs):
            return self._score(predictions) >= self.cutoff
        place = pc.index_in(devices, pa.array(list(own))).fill_null(len(own)).to_numpy()
        return self._score(predictions) >= np.array([*own.values(), self.cutoff])[place]

    def _score(self, predictions: pa.Table) -> NDArray[np.float64]:
        refined = self.min_log_odds is not None  # it is set whenever a device's is, since the default is the strictest
        return self.rank(predictions) if refined else predictions["confidence"].to_numpy()

    def decide(self, predictions: pa.Table, devices: pa.Array | None = None) -> pa.Table:
        """Replace `fallback` by `decision` and `reason`. A confidence equal to the threshold is accepted."""
        reason = pc.if_else(self.reaches_threshold(predictions, devices), "confident", "low_confidence")
        if devices is not None and self.always_review:
            reason = pc.if_else(pc.is_in(devices, pa.array(self.always_review)), "always_review", reason)
        reason = pc.coalesce(predictions["fallback"], reason)
        decision = pc.if_else(pc.equal(reason, "confident"), "accept", "review")
        return predictions.drop_columns("fallback").append_column("decision", decision).append_column("reason", reason)
