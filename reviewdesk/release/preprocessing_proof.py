"""The user's own scores of some images, against which a model's preprocessing is proven."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.errors import Refused
from reviewdesk.inbox.labelled_file import read_scored_images
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import SPLITS, frozen_image, read_population
from reviewdesk.project import Project
from reviewdesk.scoring.expected_scores import Expected, ranges

LABELLED_IMAGES = 32  # that a build compares
ANOTHER_MODEL = (
    "If those scores are an earlier model's, or calibrated, give this model a name of its own and build again: "
    "add --revision NAME.\nIf they are its raw scores, its images are prepared in another way. "
)


def read_expected(project: Project, path: Path, temperature: float) -> Expected:
    """From the file of `adopt --expect`. As in a log, only a `confidence` has been through the temperature."""
    cases = read_scored_images(project, path)
    temperature = temperature if cases["logits"].null_count else 1
    images = [image and project.image(image) for image in cases["image"].to_pylist()]
    expected = Expected(str(path), images, *ranges(cases, project.settings.classes), temperature)
    if not expected.informative_rows():
        raise Refused(
            f"{path} would prove nothing: it has no scores, or they are too rounded or too sure to show a difference. "
            "Give each image's logits, with all their digits."
        )
    return expected


def labelled_expected(project: Project, revision: str | None) -> Expected | None:
    """From the calibration population, if it has images with scores that may be of this revision of the model."""
    lake, classes = Lake(project.lake), project.settings.classes
    if (split := lake.latest(SPLITS)) is None or split["classes"] != classes:
        return None
    cases = read_population(lake, "calibration").filter(pc.field("image").is_valid())
    cases = cases.filter(pc.field("logits").is_valid() | (pc.field("logged_confidence") <= 1))
    if revision is not None:
        cases = cases.filter(pc.field("model_revision") == revision)
    low, high = ranges(cases, classes)
    usable = Expected("", cases["image"].to_pylist(), low, high).informative_rows()
    if not (rows := usable[:: max(1, len(usable) // LABELLED_IMAGES)][:LABELLED_IMAGES]):
        return None
    images = [frozen_image(project, case) for case in cases.take(pa.array(rows)).to_pylist()]
    return Expected("the labelled cases", images, low[rows], high[rows], may_skip=True, if_unexplained=ANOTHER_MODEL)
