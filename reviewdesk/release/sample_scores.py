"""The production sample as a model scores it: from the stored scores, from its images, or from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.rescoring import Decider, has_image
from reviewdesk.errors import Refused
from reviewdesk.project import Project
from reviewdesk.release.population_scores import SCORE_COLUMNS, score_images
from reviewdesk.release.production_sample import ProductionSample, draw_sample, with_weights

MAX_MISSING = 0.1  # of a day's weight. Cases that lack a score may be the hard ones, so a day with more is not used


@dataclass(frozen=True, eq=False)
class ScoredSample:
    sample: ProductionSample
    scores: dict[str, pa.Table]  # for each decider: the same cases, with its own `SCORE_COLUMNS`
    days_left_out: int  # for their missing scores or images


def scored_sample(project: Project, days: list[date], deciders: Mapping[str, Decider], images: int) -> ScoredSample:
    """The cases that every decider can score. At most `images` of them are scored again, the heaviest first."""
    sample = draw_sample(project, days, deciders)
    cases = sample.cases
    for name, decider in deciders.items():
        if decider.scores is None and decider.model is None:
            cases = cases.filter(cases[f"{name}_can_reuse"])
    from_images = [name for name, decider in deciders.items() if decider.scores is None and decider.model]
    cases = _thinned(cases, _lacks_scores(cases, from_images), images)

    missing, again = np.zeros(len(cases), bool), _lacks_scores(cases, from_images)
    missing[again] = ~has_image(project, cases.filter(again)).to_numpy(zero_copy_only=False)
    for decider in deciders.values():
        if decider.scores is not None:
            missing |= ~pc.is_in(cases["case_id"], decider.scores["case_id"].combine_chunks()).to_numpy()
    # A case that production could not score either is referred, whatever the model.
    complete = _on_complete_days(cases, missing & cases["fallback"].is_null().to_numpy())
    days_left_out = len(cases["day"].filter(~complete).unique())
    cases = cases.filter(complete)
    scores = {name: _scored(project, cases, decider, name) for name, decider in deciders.items()}
    return ScoredSample(replace(sample, cases=cases), scores, days_left_out)


def require_cases(scored: ScoredSample, days: list[date]) -> None:
    if len(scored.sample.cases):
        return
    cause = "none of its cases has this model's scores. Give them with --scores FILE, or the model with --model FILE"
    if scored.days_left_out:
        cause = (
            f"on each day, over {MAX_MISSING:.0%} of it has no image for --model, or no row in --scores. Give the "
            "scores of all the cases of some days, or at least of those in `cases` that have a true_class"
        )
    elif scored.sample.left_out:
        cause = "its receipts are all in the train population. Wait for the labels of new ones"
    raise Refused(f"The production sample from {days[0]} to {days[-1]} cannot be used: {cause}.")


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
