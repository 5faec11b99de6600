"""The scores of labelled cases, stored or from images, and what a policy predicts and accepts from them."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.errors import UsageError
from reviewdesk.progress import progress_bar
from reviewdesk.scoring.policy import STORED_SCORES, Policy, as_lists, as_matrix
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Mask
from reviewdesk.stats.rounding import UNDERFLOW, shortest_decimals, zero_logit
from reviewdesk.storage.s3 import S3Path

SCORE_COLUMNS = STORED_SCORES.append(pa.field("zero_logit", pa.float64()))


def score_images(model: Release, paths: list[Path | S3Path], what: str) -> pa.Table:
    """The `SCORE_COLUMNS` of these images."""
    with progress_bar(f"Scoring {what}", len(paths)) as bar:
        scores = model.predict(paths, bar.update)
    logits, *others = scores.select(["logits", "predicted_class", "confidence", "fallback"]).columns
    nulls = pa.nulls(len(paths))
    return pa.table([logits, nulls, *others, nulls], SCORE_COLUMNS.names).cast(SCORE_COLUMNS)


def predicted(cases: pa.Table, policy: Policy, *, as_logged: bool = False) -> pa.Table:
    """The cases with `predicted_class`, `confidence`, `rank` and `error`, by the rule that decides the traffic.

    With `as_logged`, a logged class stands even if it is not the most likely one.
    """
    predictions = policy.predict_as_logged(cases) if as_logged else policy.predict_stored(cases)
    for name, logged in (("predicted_class", "logged_class"), ("confidence", "logged_confidence")):
        cases = cases.append_column(name, pc.if_else(cases["logits"].is_null(), cases[logged], predictions[name]))
    error = pc.not_equal(cases["predicted_class"], cases["label"]).fill_null(False)
    return cases.append_column("rank", [policy.rank(cases)]).append_column("error", error)


def accepted_by(policy: Policy, cases: pa.Table) -> Mask:
    """Which cases the policy accepts. They must have been through `predicted`."""
    decided = policy.decide(cases.select(["logits", "confidence", "fallback"]), cases["device"])
    return pc.equal(decided["decision"], "accept").to_numpy()


def has_logits(cases: pa.Table) -> bool:
    return cases["logits"].null_count < len(cases)


def logits_and_labels(cases: pa.Table, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The logit matrix and each label's class index. A case that could not be scored has NaN logits."""
    labels = pc.index_in(cases["label"], pa.array(classes)).fill_null(-1).to_numpy()
    return as_matrix(cases["logits"], len(classes)), labels


def undo_rounding(cases: pa.Table, classes: int) -> pa.Table:
    """Undo rounding as `run` does for a log: a zero is put below its file's last decimal, a float32 becomes a decimal.

    Only format 1 stored float32 values unconverted. The added `zero_logit` is the logit used for a case's zeros.
    """
    logits, zeros = shortest_decimals(as_matrix(cases["logits"], classes)), np.full(len(cases), np.nan)
    from_probabilities = cases["top_probability"].is_valid().to_numpy()
    is_zero = from_probabilities[:, None] & (np.abs(logits - np.log(UNDERFLOW)) < 1e-9)
    for file in cases["file"].filter(is_zero.any(axis=1)).unique():
        rows = from_probabilities & pc.equal(cases["file"], file).to_numpy()
        probabilities = np.where(is_zero[rows], 0, np.exp(logits[rows]))
        singles = probabilities.astype(np.float32)
        probabilities = np.where(np.isclose(probabilities, singles, rtol=1e-14, atol=0), singles, probabilities)
        zeros[rows] = zero_logit(shortest_decimals(probabilities))
    columns = {"logits": as_lists(np.where(is_zero, zeros[:, None], logits), cases["logits"].is_null().to_numpy())}
    for name in ("top_probability", "logged_confidence"):
        columns[name] = pa.array(shortest_decimals(cases[name].to_numpy()), from_pandas=True)
    return pa.table({name: cases[name] for name in cases.column_names} | columns | {"zero_logit": zeros})


def of_revision(revision: str | None) -> pc.Expression:
    return pc.field("model_revision").is_null() | (pc.field("model_revision") == (revision or ""))


def one_revision(cases: pa.Table, asked: str | None) -> str | None:
    """The model revision to build for: the one asked for, or else the only one that the scores name."""
    found = sorted(cases["model_revision"].unique().drop_null().to_pylist())
    if (found and asked not in (None, *found)) or (asked is None and len(found) > 1):
        raise UsageError(
            f"The scores are from the model revisions {', '.join(found)}, and a release is for one. "
            "Name one of them with --revision."
        )
    return asked or next(iter(found), None)
