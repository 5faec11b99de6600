"""The labelled populations' scores: as they were stored, or from a model by the same code that scores traffic."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import SPLITS, check_labels, frozen_image, read_membership, read_population
from reviewdesk.progress import progress_bar
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.release.adjudication import with_verdicts
from reviewdesk.scoring.policy import STORED_SCORES, Policy, as_lists, as_matrix
from reviewdesk.scoring.release import Release
from reviewdesk.stats.rounding import UNDERFLOW, shortest_decimals, zero_logit
from reviewdesk.storage.s3 import S3Path

USED = ("calibration", "threshold", "test")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreSource:
    """Which of the frozen cases a build uses."""

    files: list[str]  # the split files that have what the build needs: images, or scores
    revision: str | None
    has_logits: bool


def find_source(project: Project, with_model: bool, revision: str | None) -> ScoreSource:
    """Check the populations from their membership alone, without reading labels or scores."""
    lake = Lake(project.lake)
    if (last := lake.latest(SPLITS)) is None:
        raise UsageError("There are no labelled cases to build on. Run `reviewdesk split FILE` first.")
    cases = read_membership(lake)
    _refuse_shared_receipts(cases)
    cases = cases.filter(pc.field("population").isin(USED))
    # In a file of scores, a case that has none is evidence too: it counts as referred.
    files = cases.filter(cases["has_image" if with_model else "has_scores"])["file"].unique().to_pylist()
    if not files and len(cases):
        raise UsageError(
            "The labelled cases have scores and no images. Leave out --model, or split a file with an image column."
            if with_model
            else "The labelled cases have images and no scores. Add --model FILE, such as `reviewdesk train` writes."
        )
    usable = cases.filter(pc.field("file").isin(pa.array(files, pa.string())))
    if not with_model:
        if last["classes"] != project.settings.classes:
            raise UsageError(
                f"The labelled scores are for the classes {', '.join(last['classes'])}, but {SETTINGS_FILE} has "
                f"{', '.join(project.settings.classes)}. Put `classes` back, in that order."
            )
        revision = _one_revision(usable, revision)
        usable = usable.filter(_of_revision(revision))
        if 0 < pc.sum(usable["has_logits"], min_count=0).as_py() < pc.sum(usable["has_scores"], min_count=0).as_py():
            raise UsageError(
                "Some labelled cases have logits or probabilities, and others only a confidence, so no one threshold "
                "suits both. Split them in one form, in a new project."
            )
    for name in USED:
        if not len(usable.filter(pc.field("population") == name)):
            raise UsageError(
                f"The {name} population has no cases{' with images' if with_model else ' with scores'}. Add labelled "
                f"receipts with `reviewdesk split FILE`, giving {name} a share in --shares."
            )
    if left_out := len(cases) - len(usable):
        log.warning("%s labelled cases are left out: this model has no score for them.", f"{left_out:,}")
    return ScoreSource(files, revision, with_model or pc.any(usable["has_logits"]).as_py())


def read_scored(
    project: Project, name: str, source: ScoreSource, verdicts: pa.Table, model: Release | None
) -> pa.Table:
    """One population's cases, with their verdicts, the columns of `STORED_SCORES` and `zero_logit`."""
    cases = read_population(Lake(project.lake), name).filter(pc.field("file").isin(source.files))
    cases = with_verdicts(cases, verdicts)
    check_labels(name, cases, project.settings.classes)
    unscored = pc.and_(cases["logits"].is_null(), cases["logged_class"].is_null())
    cases = cases.append_column("fallback", pc.if_else(unscored, "missing_scores", None))
    if model is None:
        return _at_their_precision(cases.filter(_of_revision(source.revision)), len(project.settings.classes))

    paths = image_paths(project, cases)
    with progress_bar(f"Scoring {name}", len(paths)) as bar:
        scores = model.predict(paths, bar.update)
    columns = [scores["logits"], pa.nulls(len(cases)), *scores.select(["predicted_class", "confidence", "fallback"])]
    for field, column in zip(STORED_SCORES, columns, strict=True):
        cases = cases.drop_columns(field.name).append_column(field, column.cast(field.type))
    return cases.append_column("zero_logit", pa.nulls(len(cases), pa.float64()))


def image_paths(project: Project, cases: pa.Table) -> list[Path | S3Path]:
    return [frozen_image(project, row) for row in cases.select(["case_id", "image", "image_sha256"]).to_pylist()]


def predicted(cases: pa.Table, policy: Policy) -> pa.Table:
    """The cases with `predicted_class`, `confidence`, `rank` and `error`, by the rule that decides the traffic."""
    predictions = policy.predict_stored(cases)
    error = pc.not_equal(predictions["predicted_class"], cases["label"]).fill_null(False)
    for name in ("predicted_class", "confidence"):
        cases = cases.append_column(name, predictions[name])
    return cases.append_column("rank", [policy.rank(predictions)]).append_column("error", error)


def logits_and_labels(cases: pa.Table, classes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The logit matrix and each label's class index. A case that could not be scored has NaN logits."""
    return as_matrix(cases["logits"], len(classes)), pc.index_in(cases["label"], pa.array(classes)).to_numpy()


def _at_their_precision(cases: pa.Table, classes: int) -> pa.Table:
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


def _of_revision(revision: str | None) -> pc.Expression:
    return pc.field("model_revision").is_null() | (pc.field("model_revision") == (revision or ""))


def _one_revision(cases: pa.Table, asked: str | None) -> str | None:
    found = sorted(cases["model_revision"].unique().drop_null().to_pylist())
    if (found and asked not in (None, *found)) or (asked is None and len(found) > 1):
        raise UsageError(
            f"The labelled scores are from the model revisions {', '.join(found)}, and a release is for one. "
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
