"""The populations from `split` as the labelled cases of a build."""

import logging
from dataclasses import dataclass
from pathlib import Path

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
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.release.adjudication import with_verdicts
from reviewdesk.release.case_scores import of_revision, one_revision, score_images, undo_rounding
from reviewdesk.scoring.release import Release
from reviewdesk.storage.s3 import S3Path

USED = ("calibration", "threshold", "test")

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SplitSource:
    """The frozen cases that a build uses."""

    project: Project
    rows: pc.Expression  # those that have what the build needs: images, or one model's scores
    revision: str | None
    has_logits: bool
    verdicts: pa.Table  # from adjudication
    threshold_share: float  # the part of newly split receipts that the threshold population gets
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
            return undo_rounding(cases, len(classes))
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
        has_all_classes = pc.coalesce(pc.field("classes"), len(classes)) == len(classes)
        scored = cases.filter(pc.field("has_scores") & has_all_classes)
        revision = one_revision(scored, revision)
        own = _of_one_model(scored, revision)
        # In a file of scores, a case that has none is evidence too: it counts as referred.
        own &= pc.field("file").isin(scored.filter(own)["file"].unique())
        width = pc.coalesce(pc.list_value_length(pc.field("logits")), len(classes))
        rows = own & (width == len(classes))
        usable = cases.filter(own & has_all_classes)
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


def _of_one_model(scored: pa.Table, revision: str | None) -> pc.Expression:
    """Scores that name no revision count for any, unless a case has named ones too: then they are another model's."""
    is_named = pc.field("model_revision").is_valid()
    twice = scored.filter(~is_named & pc.field("case_id").isin(scored.filter(is_named)["case_id"].unique()))
    return pc.field("model_revision") == revision if len(twice) else of_revision(revision)


def _refuse_shared_receipts(cases: pa.Table) -> None:
    """`split` never puts a receipt in two populations, but a lake restored from two backups could."""
    receipts = cases.group_by("receipt_id").aggregate([("population", "min"), ("population", "max")])
    for row in receipts.filter(pc.field("population_min") != pc.field("population_max")).slice(0, 1).to_pylist():
        raise Refused(
            f'Receipt "{row["receipt_id"]}" is in both the {row["population_min"]} and the {row["population_max"]} '
            "population, so they are no independent evidence. Restore lake/populations from a backup."
        )
