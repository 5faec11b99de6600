"""Images with the scores that the user's own pipeline gave them, and how far other logits lie from those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reviewdesk.scoring.meaning import count_decimals
from reviewdesk.scoring.policy import as_matrix

if TYPE_CHECKING:
    from reviewdesk.scoring.images import ImagePath

Floats = NDArray[np.float64]

MAX_WIDTH = 0.2  # of an informative score's range, in log-probability


@dataclass(frozen=True)
class Expected:
    """Each score is a range of log-probabilities, since it was rounded. One that was not given has no bounds."""

    place: str  # where the scores are from, for messages
    images: Sequence["ImagePath"]
    low: Floats  # (images, classes + 1). The last is for all but the top class together, which a confidence gives
    high: Floats
    temperature: float = 1.0  # that the scores have been through
    may_skip: bool = False  # whether an image that cannot be scored is left out
    if_unexplained: str = ""  # the first way out to offer when no setting closes the gap

    def take(self, rows: list[int]) -> Self:
        return replace(self, images=[self.images[row] for row in rows], low=self.low[rows], high=self.high[rows])

    def ranked(self) -> Self:
        """With each image's scores sorted, to compare them regardless of the order of the classes."""
        order = np.argsort(self.low[:, :-1], axis=1)
        order = np.pad(order, ((0, 0), (0, 1)), constant_values=-1)
        return replace(self, low=np.take_along_axis(self.low, order, 1), high=np.take_along_axis(self.high, order, 1))

    def gaps(self, logits: NDArray[np.floating]) -> Floats:
        """Each image's largest distance from a range."""
        ours = _log_softmax(np.asarray(logits, np.float64) / self.temperature)
        ours = np.column_stack([ours, np.logaddexp.reduce(np.sort(ours, axis=1)[:, :-1], axis=1)])
        return np.nan_to_num(np.maximum(self.low - ours, ours - self.high).max(axis=1).clip(0), nan=np.inf)

    def informative_rows(self) -> list[int]:
        """The images whose scores say more than which class is on top, as 1.00, 0.00 and 0.00 do not."""
        bounded = self.high - self.low < MAX_WIDTH
        return np.flatnonzero((bounded & (self.high < -0.02)).any(axis=1)).tolist()


def ranges(cases: pa.Table, classes: Sequence[str]) -> tuple[Floats, Floats]:
    """The `low` and `high` of cases that have the columns of `STORED_SCORES`, in any of the forms of scores."""
    logits, unknown = as_matrix(cases["logits"], len(classes)), np.full(len(cases), np.nan)
    is_probability = cases["top_probability"].is_valid().to_numpy()[:, None]
    are_logits = ~is_probability & ~np.isnan(np.column_stack([logits, unknown]))
    confidence = cases["logged_confidence"].to_numpy()[:, None]
    predicted = pc.index_in(cases["logged_class"], pa.array(classes)).fill_null(-1).to_numpy()[:, None]
    with np.errstate(all="ignore"):
        stated = np.where(predicted == np.arange(len(classes)), confidence, np.nan)
        probabilities = np.column_stack([np.where(is_probability, np.exp(logits), stated), 1 - confidence])
        error = _rounding_unit(probabilities)
        low, high = np.log((probabilities - error).clip(0)), np.log(probabilities + error)
        exact, error = np.column_stack([_log_softmax(logits), unknown]), _rounding_unit(logits[are_logits[:, :-1]])
    low, high = np.where(are_logits, exact - error, low), np.where(are_logits, exact + error, high)
    return np.nan_to_num(low, nan=-np.inf, neginf=-np.inf), np.nan_to_num(high, nan=0)


def _rounding_unit(values: Floats) -> float:
    """The unit of the last decimal that any value has. It is at least a float32's error near 1."""
    return 10.0 ** -max(1, int(count_decimals(values[np.isfinite(values)]).max(initial=0)))


def _log_softmax(logits: Floats) -> Floats:
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
