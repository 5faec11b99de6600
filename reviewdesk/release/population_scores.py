"""The labelled populations' scores: as they were stored, or from a model by the same code that scores traffic."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.desk.rechecks import read_verdicts
from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import (
    SPLITS,
    check_labels,
    frozen_image,
    read_membership,
    read_population,
    with_device_names,
)
from reviewdesk.progress import progress_bar
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.release.adjudication import with_verdicts
from reviewdesk.scoring.policy import STORED_SCORES, Policy, as_lists, as_matrix
from reviewdesk.scoring.release import Release
from reviewdesk.stats.rounding import UNDERFLOW, shortest_decimals, zero_logit
from reviewdesk.storage.s3 import S3Path

USED = ("calibration", "threshold", "test")
SCORE_COLUMNS = STORED_SCORES.append(pa.field("zero_logit", pa.float64()))

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SplitSource:
    """The frozen cases that a build uses."""

    project: Project
    rows: pc.Expression  # those that have what the build needs: images, or one model's scores
    revision: str | None
    has_logits: bool
    verdicts: pa.Table  # the lead's
    threshold_share: float  # of a new split
    is_new = True  # the model's temperature and precision are chosen by this build

    def read(self, name: str, model: Release | None) -> pa.Table:
        """One population's cases, with their verdicts and the `SCORE_COLUMNS`."""
        classes = self.project.settings.classes
        cases = read_population(Lake(self.project.lake), name, self.rows)
        cases = with_verdicts(with_device_names(cases, self.project.settings.device_names), self.verdicts)
        check_labels(name, cases, classes)
        if model is None:
            unscored = pc.and_(cases["logits"].is_null(), cases["logged_class"].is_null())
            cases = cases.append_column("fallback", pc.if_else(unscored, "missing_scores", None))
            return at_their_precision(cases, len(classes))
        scores = score_images(model, self.image_paths(cases), name)
        return pa.table({column: table[column] for table in (cases, scores) for column in table.column_names})

    def image_paths(self, cases: pa.Table) -> list[Path | S3Path]:
        return image_paths(self.project, cases)


def image_paths(project: Project, cases: pa.Table) -> list[Path | S3Path]:
    return [frozen_image(project, row) for row in cases.select(["case_id", "image", "image_sha256"]).to_pylist()]


def find_source(project: Project, with_model: bool, revision: str | None) -> SplitSource:
    """Check the populations from their membership alone, without reading labels or scores."""
    lake = Lake(project.lake)
    if (last := lake.latest(SPLITS)) is None:
        raise UsageError(
            "There are no labelled cases to build on. Run `reviewdesk split FILE` first, or add --from-production."
        )
    cases = read_membership(lake)
    _refuse_shared_receipts(cases)
    cases = cases.filter(pc.field("population").isin(USED))
    if not pc.any(cases["has_image" if with_model else "has_scores"]).as_py() and len(cases):
        raise UsageError(
            "The labelled cases have scores and no images. Leave out --model, or split a file with an image column."
            if with_model
            else "The labelled cases have images and no scores. Add --model FILE, such as `reviewdesk train` writes."
        )
    rows, usable = pc.field("image").is_valid(), cases.filter(cases["has_image"])
    if not with_model:
        classes = project.settings.classes
        if last["classes"] != classes[: len(last["classes"])]:
            raise UsageError(
                f"The labelled scores are for the classes {', '.join(last['classes'])}, but {SETTINGS_FILE} has "
                f"{', '.join(classes)}. Put `classes` back, in that order."
            )
        # Logits from before a class was added are an earlier model's.
        scored = cases.filter(pc.field("has_scores") & (pc.coalesce(pc.field("classes"), len(classes)) == len(classes)))
        revision = one_revision(scored, revision)
        own = _of_one_model(scored, revision)
        # In a file of scores, a case that has none is evidence too: it counts as referred.
        own &= pc.field("file").isin(scored.filter(own)["file"].unique())
        width = pc.coalesce(pc.list_value_length(pc.field("logits")), len(classes))
        rows = own & (width == len(classes))
        usable = cases.filter(own & (pc.coalesce(pc.field("classes"), len(classes)) == len(classes)))
        if 0 < pc.sum(usable["has_logits"], min_count=0).as_py() < pc.sum(usable["has_scores"], min_count=0).as_py():
            raise UsageError(
                "Some labelled cases have logits or probabilities, and others only a confidence, so no one threshold "
                "suits both. Give them all in one form, and run `reviewdesk split --replace FILE`."
            )
    for name in USED:
        if not len(usable.filter(pc.field("population") == name)):
            raise UsageError(
                f"The {name} population has no cases{' with images' if with_model else ' with scores'}. Add labelled "
                f"receipts with `reviewdesk split FILE`, giving {name} a share in --shares."
            )
    if left_out := len(cases["case_id"].unique()) - len(usable["case_id"].unique()):
        log.warning("%s labelled cases are left out: this model has no score for them.", f"{left_out:,}")
    has_logits = with_model or pc.any(usable["has_logits"]).as_py()
    return SplitSource(project, rows, revision, has_logits, read_verdicts(project), last["shares"]["threshold"])


def score_images(model: Release, paths: list[Path | S3Path], what: str) -> pa.Table:
    """The `SCORE_COLUMNS` of these images."""
    with progress_bar(f"Scoring {what}", len(paths)) as bar:
        scores = model.predict(paths, bar.update)
    logits, *others = scores.select(["logits", "predicted_class", "confidence", "fallback"]).columns
    return pa.table([logits, pa.nulls(len(paths)), *others, pa.nulls(len(paths))], SCORE_COLUMNS.names).cast(
        SCORE_COLUMNS
    )


def predicted(cases: pa.Table, policy: Policy, *, as_logged: bool = False) -> pa.Table:
    """The cases with `predicted_class`, `confidence`, `rank` and `error`, by the rule that decides the traffic.

    With `as_logged`, a logged class stands even if it is not the most likely one.
    """
    predictions = policy.predict_as_logged(cases) if as_logged else policy.predict_stored(cases)
    for name, logged in (("predicted_class", "logged_class"), ("confidence", "logged_confidence")):
        cases = cases.append_column(name, pc.if_else(cases["logits"].is_null(), cases[logged], predictions[name]))
    error = pc.not_equal(cases["predicted_class"], cases["label"]).fill_null(False)
    return cases.append_column("rank", [policy.rank(cases)]).append_column("error", error)


def logits_and_labels(cases: pa.Table, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The logit matrix and each label's class index. A case that could not be scored has NaN logits."""
    return as_matrix(cases["logits"], len(classes)), pc.index_in(cases["label"], pa.array(classes)).fill_null(
        -1
    ).to_numpy()


def at_their_precision(cases: pa.Table, classes: int) -> pa.Table:
    """Read frozen scores as `run` reads a log: a zero as under its file's rounding, and a float32 as its decimal.

    Only format 1 froze float32 values as they were. The added `zero_logit` is what stands for a case's zeros, if any.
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


def _of_one_model(scored: pa.Table, revision: str | None) -> pc.Expression:
    """Scores that name no revision count for any, unless a case has named ones too: then they are another model's."""
    is_named = pc.field("model_revision").is_valid()
    twice = scored.filter(~is_named & pc.field("case_id").isin(scored.filter(is_named)["case_id"].unique()))
    return pc.field("model_revision") == revision if len(twice) else of_revision(revision)


def one_revision(cases: pa.Table, asked: str | None) -> str | None:
    found = sorted(cases["model_revision"].unique().drop_null().to_pylist())
    if (found and asked not in (None, *found)) or (asked is None and len(found) > 1):
        raise UsageError(
            f"The scores are from the model revisions {', '.join(found)}, and a release is for one. "
            "Name one of them with --revision."
        )
    return asked or next(iter(found), None)


def _refuse_shared_receipts(cases: pa.Table) -> None:
    """`split` never puts a receipt in two populations, but a lake restored from two backups could."""
    receipts = cases.group_by("receipt_id").aggregate([("population", "min"), ("population", "max")])
    for row in receipts.filter(pc.field("population_min") != pc.field("population_max")).slice(0, 1).to_pylist():
        raise Refused(
            f'Receipt "{row["receipt_id"]}" is in both the {row["population_min"]} and the {row["population_max"]} '
            "population, so they are no independent evidence. Restore lake/populations from a backup."
        )
