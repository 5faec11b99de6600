"""Leave cases out of the production sample without biasing its risk, by moving their weight to similar cases."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.stats.arrays import Floats, Mask

MAX_SCALE = 4  # the most that a weight is multiplied by, as in the non-response adjustment of audits
UNJUDGED, RIGHT, WRONG = range(3)


def with_weights(cases: pa.Table, weight: Floats) -> pa.Table:
    return cases.set_column(cases.column_names.index("weight"), "weight", [weight])


def outcomes(cases: pa.Table) -> np.ndarray:
    """Whether production's own prediction was `RIGHT` or `WRONG`. It is `UNJUDGED` with no label or no prediction."""
    wrong = pc.not_equal(cases["decided_class"], cases["label"])
    return pc.if_else(wrong, WRONG, RIGHT).fill_null(UNJUDGED).to_numpy()


def leave_out(cases: pa.Table, unwanted: Mask) -> tuple[pa.Table, Mask]:
    """The cases with new weights, and which of them to keep.

    Training sets and gaps in a file of scores often favour the mistakes. So an unwanted case's weight goes to the cases
    with the same decision and outcome. Where those are too few to carry it, the unwanted ones are kept.
    """
    group, weight = 3 * cases["was_accepted"].to_numpy() + outcomes(cases), cases["weight"].to_numpy()
    scale = (np.bincount(group, weight) / np.maximum(np.bincount(group, weight * ~unwanted), 1e-9))[group]
    is_replaceable = scale <= MAX_SCALE
    return with_weights(cases, np.where(is_replaceable, weight * scale, weight)), ~(unwanted & is_replaceable)
