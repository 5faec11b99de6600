"""The production sample as a model scores it: from the stored scores, from its images, or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.decider import Decider
from reviewdesk.capacity.rescoring import has_image
from reviewdesk.errors import Refused
from reviewdesk.files import sha256
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_ids
from reviewdesk.project import Project
from reviewdesk.release.case_scores import SCORE_COLUMNS, score_images
from reviewdesk.release.production_sample import draw_sample
from reviewdesk.release.reweighting import RIGHT, WRONG, leave_out, outcomes, with_weights
from reviewdesk.stats.arrays import Mask
from reviewdesk.stats.sampled_cases import DeskRates

MAX_MISSING = 0.1  # of a day's weight. A day with more that has no score or image is not used
TRAINED = (
    "most of its mistakes, or of its other cases, are of receipts in the train population, and the rest cannot stand "
    "for them. Give --since a day after the training data, once those days have labels"
)
UNSCORED = (
    "most of production's mistakes in it have no image for --model, or no row in --scores, so it would flatter any "
    "model. Give their scores too. If the model was trained on them, give --since a later day"
)


@dataclass(frozen=True, eq=False)
class ScoredSample:
    cases: pa.Table
    rates: DeskRates
    scores: dict[str, pa.Table]  # for each decider: the same cases, with its own `SCORE_COLUMNS`
    left_out: int  # cases of receipts in the train population
    days_left_out: int  # for their missing scores or images
    bias: str | None  # why it may understate risk. It can then fail a model, but not certify one


def scored_sample(project: Project, days: list[date], deciders: Mapping[str, Decider], images: int) -> ScoredSample:
    """The cases that every decider can score. At most `images` of them are scored again, the heaviest first."""
    sample, train = draw_sample(project, days, deciders), read_ids(Lake(project.lake), "train")
    cases = sample.cases
    for name, decider in deciders.items():
        if decider.scores is None and decider.model is None:
            cases = _with_own_scores(cases, name)
    files = [decider.scores for decider in deciders.values() if decider.scores is not None]
    from_images = [name for name, decider in deciders.items() if decider.scores is None and decider.model]
    cases = _thinned(cases, _lacks_scores(cases, from_images), images)

    missing, again = np.zeros(len(cases), bool), _lacks_scores(cases, from_images)
    missing[again] = ~has_image(project, cases.filter(again)).to_numpy(zero_copy_only=False)
    trained = _in_training(project, cases, train, again & ~missing)
    for scores in files:
        missing |= ~pc.is_in(cases["case_id"], scores["case_id"].combine_chunks()).to_numpy()
    # A case that production could not score either is referred, whatever the model.
    missing &= cases["fallback"].is_null().to_numpy() & ~trained
    complete = _on_complete_days(cases, missing)
    days_left_out = len(cases["day"].filter(~complete).unique())
    cases, missing, trained, again = cases.filter(complete), missing[complete], trained[complete], again[complete]

    cases, kept = leave_out(cases, missing | trained)
    # A mistake that production's own model made counts against it, even on a receipt that it was trained on.
    outcome = outcomes(cases)
    doubtful = kept & ((outcome == RIGHT) | (outcome == WRONG) & (again | bool(files)))
    bias = TRAINED if (doubtful & trained).any() else UNSCORED if (doubtful & missing).any() else None
    cases = cases.filter(kept)
    scored = {name: _scored(project, cases, decider, name) for name, decider in deciders.items()}
    return ScoredSample(cases, sample.rates, scored, int((trained & ~kept).sum()), days_left_out, bias)


def require_usable(scored: ScoredSample, days: list[date]) -> None:
    if len(scored.cases) and not scored.bias:
        return
    cause = "none of its cases has this model's scores. Give them with --scores FILE, or the model with --model FILE"
    if scored.days_left_out:
        cause = (
            f"on each day, over {MAX_MISSING:.0%} of it has no image for --model, or no row in --scores. Give the "
            "scores of all the cases of some days, or at least of those in `cases` that have a true_class"
        )
    raise Refused(f"The production sample from {days[0]} to {days[-1]} cannot be used: {scored.bias or cause}.")


def _with_own_scores(cases: pa.Table, name: str) -> pa.Table:
    """The cases whose stored scores are this decider's, and those of the same days that could not be scored."""
    own = cases[f"{name}_can_reuse"]
    on_own_days = pc.is_in(cases["day"], cases["day"].filter(own).unique())
    return cases.filter(pc.or_(own, pc.and_(cases["fallback"].is_valid(), on_own_days)))


def _in_training(project: Project, cases: pa.Table, train: pa.Table, to_score: Mask) -> Mask:
    """The cases of `train`'s receipts. An image that is to be scored is also recognised under another id."""
    found = pc.is_in(cases["case_id"], train["case_id"].combine_chunks()).to_numpy().copy()
    if hashes := set(train["image_sha256"].drop_null().to_pylist()):
        found[to_score] |= np.array(
            [sha256(project.image(image)) in hashes for image in cases["image"].filter(to_score).to_pylist()], bool
        )
    receipts = pa.chunked_array([*train["receipt_id"].chunks, *cases["receipt_id"].filter(found).chunks], pa.string())
    return pc.is_in(cases["receipt_id"], receipts.combine_chunks()).to_numpy()


def _lacks_scores(cases: pa.Table, names: list[str]) -> np.ndarray:
    return np.any([~cases[f"{name}_can_reuse"].to_numpy() for name in names] or np.zeros((1, len(cases))), axis=0)


def _thinned(cases: pa.Table, costly: np.ndarray, limit: int) -> pa.Table:
    """Priority sampling (Duffield, Lund and Thorup): keep `limit` of the costly cases, with unbiased weights."""
    if costly.sum() <= limit:
        return cases
    priority, weight = cases["priority"].to_numpy(), cases["weight"].to_numpy()
    floor = np.sort(priority[costly])[-limit - 1]
    return with_weights(cases, np.where(costly, np.maximum(weight, floor), weight)).filter(~costly | (priority > floor))


def _on_complete_days(cases: pa.Table, missing: np.ndarray) -> np.ndarray:
    """Accepted cases and referrals are judged apart, since the referrals weigh little and hold most of the errors."""
    day = pc.index_in(cases["day"], cases["day"].unique()).to_numpy()
    group, weight = 2 * day + cases["was_accepted"].to_numpy(), cases["weight"].to_numpy()
    lacking = np.bincount(group, weight * missing) > MAX_MISSING * np.bincount(group, weight)
    return ~np.isin(day, np.flatnonzero(lacking) // 2)


def _scored(project: Project, cases: pa.Table, decider: Decider, name: str) -> pa.Table:
    if decider.scores is not None:
        rows = pc.index_in(cases["case_id"], decider.scores["case_id"].combine_chunks())
        scores = decider.scores.select(SCORE_COLUMNS.names).take(rows)
        fallback = pc.if_else(rows.is_null(), "missing_scores", scores["fallback"])
        scores = scores.set_column(scores.column_names.index("fallback"), "fallback", fallback)
    else:
        stored = cases.append_column("zero_logit", pa.nulls(len(cases), pa.float64()))
        scores, again = stored.select(SCORE_COLUMNS.names).cast(SCORE_COLUMNS), _lacks_scores(cases, [name])
        if decider.model and again.any():
            paths = [image and project.image(image) for image in cases["image"].filter(again).to_pylist()]
            scores = pa.concat_tables([scores, score_images(decider.model, paths, "the production sample")])
            scores = scores.take(np.where(again, len(cases) + again.cumsum() - 1, np.arange(len(cases))))
    others = {column: cases[column] for column in cases.column_names}
    return pa.table(others | {column: scores[column] for column in scores.column_names})
