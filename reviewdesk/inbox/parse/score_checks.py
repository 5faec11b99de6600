"""Refuse a file whose scores cannot be what its columns say, judging by a sample of its rows."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reviewdesk.database import one
from reviewdesk.errors import Refused
from reviewdesk.inbox.parse.parser import Parser
from reviewdesk.scoring import meaning
from reviewdesk.scoring.policy import as_matrix
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.class_order import Reordering, better_order

SAMPLE_ROWS, SAMPLE_SCORES = 10_000, 1_000_000
LAST_ROWS = 200  # always sampled, since they are the newest of a growing log
LOGGED_CLASS_SIGMAS = 2  # a logged class follows from its scores, so less evidence is needed than from labels

RENAME = "(rename them, or map them under `columns`)"
NOT_SOFTMAX = (
    "Give the logits from before the sigmoid as logit_<class>, or give predicted_class with confidence "
    "in place of these columns."
)
SINGLE_SCORE = (
    "it has one score a case, as a binary model gives. If that is a probability, name it prob_<class> for the class "
    "that it speaks for. If it is a logit, name it logit_<class>, and add the other class's logit as a column of zeros."
)
LOGITS_ARE = {
    "probabilities": "its logits lie between 0 and 1 and sum to 1, so they are probabilities, and a second softmax "
    f"would distort every confidence. Give them as prob_<class> columns or as a probs list {RENAME}.",
    "percentages": "its logits lie between 0 and 100 and sum to 100, so they are percentages. Divide them by 100, and "
    "give them as prob_<class> columns or as a probs list.",
    "sigmoids": f"its logits all lie between 0 and 1, so they look like independent sigmoids. {NOT_SOFTMAX}",
    "single": "one logit is always 0 and the other lies between 0 and 1, so it looks like a binary model's "
    "probability. Give it alone, as prob_<class>.",
}
PROBABILITIES_ARE = {
    "logits": "its probabilities are not between 0 and 1, and look like logits. Give them as logit_<class> columns "
    f"or as a logits list {RENAME}.",
    "log_probabilities": "its probabilities are negative, and look like log-probabilities. Give them as logit_<class> "
    f"columns or as a logits list {RENAME}.",
    "percentages": "its probabilities look like percentages. Divide them by 100, or write 95 as 95%.",
    "sigmoids": f"its probabilities do not sum to 1, and look like independent sigmoids. {NOT_SOFTMAX}",
    "partial": "its probabilities sum to less than 1, so a class is left out or they are independent sigmoids. Give "
    f"every class's probability, and list each under `classes` in reviewdesk.toml. For sigmoids: {NOT_SOFTMAX}",
}
PROBABILITY_IS = {
    "logits": "a logit. Give its sigmoid, 1 / (1 + exp(-x))",
    "log_probabilities": "a log-probability. Give its exponential",
    "percentages": "a percentage. Divide it by 100, or write 95 as 95%",
}


@dataclass(frozen=True)
class ScoreSample:
    """Rows whose scores are complete and finite, in the file's order."""

    values: Floats  # (cases, scores)
    label: NDArray[np.intp]  # the class's index, or -1
    logged_class: NDArray[np.intp]
    undecided: Mask


def sample_scores(parser: Parser, widths: list[int]) -> ScoreSample:
    """Sample the rows whose `_numbers` have the first of `widths` that any has. One file always gives one sample."""
    db, source = parser.db, parser.source.rows
    last = one(db, f"select coalesce(max(line), 0) from {source}")
    stride = 1 + last // min(SAMPLE_ROWS, SAMPLE_SCORES // widths[0])
    values = ", ".join(
        f"{parser.values[name]} as {name}" for name in ("_numbers", "label", "_class", "logged_decision")
    )
    chosen = f"select line, {values} from {source} where (hash(line) % {stride} = 0 or line > {last - LAST_ROWS})"
    rows = db.sql(f"{chosen} and not malformed").to_arrow_table().sort_by("line")

    lengths = pc.list_value_length(rows["_numbers"]).fill_null(0).to_numpy()
    width = next((each for each in widths if each in lengths), widths[0])
    classes = pa.array(parser.settings.classes[: width if width > 1 else None])
    if width == 2 and np.count_nonzero(lengths == 1) > np.count_nonzero(lengths) / 2:
        raise Refused(SINGLE_SCORE)
    rows = rows.filter(lengths == width)
    scores = as_matrix(rows["_numbers"], width)
    usable = (np.abs(scores) < 1e100).all(axis=1)
    label, logged = (pc.index_in(rows[name], classes).fill_null(-1).to_numpy()[usable] for name in ("label", "_class"))
    return ScoreSample(scores[usable], label, logged, rows["logged_decision"].is_null().to_numpy()[usable])


def check_logits(logits: Floats) -> None:
    if found := meaning.mistaken_logits(logits):
        raise Refused(LOGITS_ARE[found])


def check_probabilities(probabilities: Floats) -> None:
    if found := meaning.mistaken_probabilities(probabilities):
        raise Refused(PROBABILITIES_ARE[found])


def check_probability(values: Floats, column: str, other_way: str = "") -> None:
    if found := meaning.mistaken_probability(values):
        raise Refused(
            f'"{column}" runs from {values.min():g} to {values.max():g}, so it is no probability. '
            f"It looks like {PROBABILITY_IS[found]}.{other_way}"
        )


def check_binary_confidence(sample: ScoreSample, classes: list[str], column: str) -> None:
    confidence = sample.values[:, 0]
    if len(classes) != 2 or not ((confidence >= 0) & (confidence <= 1 + meaning.ROUNDING)).all():
        return
    if (positive := meaning.positive_class(confidence, sample.logged_class)) is not None:
        name = f"prob_{classes[positive]}"
        raise Refused(
            f'"{column}" is low wherever {classes[1 - positive]} is predicted, so it looks like the probability of '
            f"{classes[positive]}, not of the predicted class. Rename it {name}, or map {name} to it under `columns`."
        )


def check_class_order(scores: Floats, sample: ScoreSample, classes: list[str], *, listed: bool) -> None:
    """Refuse scores whose logged classes, or else labels, fit another order of the classes."""
    classes = classes[: scores.shape[1]]
    for rows in (slice(None), slice(-LAST_ROWS, None)):
        if found := better_order(scores[rows], sample.logged_class[rows], classes, LOGGED_CLASS_SIGMAS):
            raise Refused(wrong_order("its logged classes", found, listed=listed))
    if not (found := better_order(scores, sample.label, classes)):
        return
    # A log may label only its mistakes, and between two classes those look like a swap.
    swap = sum(old != new for old, new in zip(classes, found.classes, strict=True)) == 2
    if not (swap and found.agree_now == 0 and np.mean(sample.label >= 0) < 0.5):
        raise Refused(wrong_order("its labels", found, listed=listed))


def wrong_order(subject: str, found: Reordering, *, listed: bool) -> str:
    order = json.dumps(found.classes, ensure_ascii=False)
    remedy = (
        f"Set classes = {order} in reviewdesk.toml, or give the scores in the order of `classes`."
        if listed
        else "Taken in the order of `classes`, the score columns hold those classes: rename them, or mend `columns`."
    )
    return (
        f"{subject} fit another order of classes, {order}. In that order the top score agrees with {found.agree:,} of "
        f"{found.cases:,} of them, and in the present one with {found.agree_now:,}. {remedy} Check [aliases] too."
    )
