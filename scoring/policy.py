"""The decision rule. It applies to images and to scored logs alike, and does not import torch."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FALLBACKS = ("missing_image", "unreadable_image", "nonfinite_logits", "missing_scores")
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


def as_matrix(logits: pa.ChunkedArray, classes: int, missing: float = np.nan) -> NDArray[np.float64]:
    """A column of logits as (cases, classes). A case that has none gets a row of `missing`."""
    matrix = np.full((len(logits), classes), missing, np.float64)
    matrix[logits.is_valid().to_numpy()] = pc.list_flatten(logits).to_numpy().reshape(-1, classes)
    return matrix


@dataclass(frozen=True)
class Policy:
    classes: tuple[str, ...]
    threshold: float
    temperature: float = 1.0
    always_review: tuple[str, ...] = ()
    selection_score: bool = False  # confidences come with the cases, on the user's own scale

    def predict(self, logits: NDArray[np.floating], fallback: pa.Array) -> pa.Table:
        """`logits`, `predicted_class`, `confidence` and `fallback`, which is NULL for a case that could be scored.

        Rows of `logits` whose `fallback` is already set are ignored.
        """
        nonfinite = pc.if_else(~np.isfinite(logits).all(axis=1), "nonfinite_logits", None)
        fallback = pc.coalesce(fallback.cast(pa.string()), nonfinite)
        failed = fallback.is_valid().to_numpy(zero_copy_only=False)
        index, confidence = top_class(logits, self.temperature)
        rows = pa.FixedSizeListArray.from_arrays(
            np.asarray(logits, np.float64).ravel(), len(self.classes), mask=pa.array(failed)
        )
        return pa.table(
            {
                "logits": rows.cast(pa.list_(pa.float64())),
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

    def decide(self, predictions: pa.Table, devices: pa.Array | None = None) -> pa.Table:
        """Replace `fallback` by `decision` and `reason`. A confidence equal to the threshold is accepted."""
        confident = pc.greater_equal(predictions["confidence"], self.threshold)
        reason = pc.if_else(confident, "confident", "low_confidence")
        if devices is not None and self.always_review:
            reason = pc.if_else(pc.is_in(devices, pa.array(self.always_review)), "always_review", reason)
        reason = pc.coalesce(predictions["fallback"], reason)
        decision = pc.if_else(pc.equal(reason, "confident"), "accept", "review")
        return predictions.drop_columns("fallback").append_column("decision", decision).append_column("reason", reason)
