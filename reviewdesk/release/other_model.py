"""A model that is not in production yet, given by `--model FILE` or by its scores in `--scores FILE`."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.decider import NEVER, Decider
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.labelled_file import read_case_scores
from reviewdesk.project import Project
from reviewdesk.release.case_scores import of_revision, one_revision, undo_rounding
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release_writer import write_release


def other_model(project: Project, folder: Path, manifest: Manifest, model: str | None, scores: str | None) -> Decider:
    """The policy of `manifest` with that model. Its draft release goes in `folder`. No stored log is its own."""
    if model and scores:
        raise UsageError("--model and --scores each give the other model. Leave out one of them.")
    if model:
        draft = write_release(folder, replace(manifest, decoding="scaled"), project.root / model)
        return Decider(draft.manifest, draft, NEVER)
    path = project.root / str(scores)
    rows = read_case_scores(project, path)
    revision = one_revision(rows, manifest.model_revision)
    rows = rows.filter(of_revision(revision))
    _refuse_repeats(rows, path)
    rows = rows.append_column("file", pa.repeat(path.name, len(rows)))
    rows = undo_rounding(rows, len(manifest.classes))
    return Decider(replace(manifest, model_revision=revision), None, NEVER, rows)


def _refuse_repeats(rows: pa.Table, path: Path) -> None:
    lines = rows.group_by("case_id").aggregate([("line", "min"), ("line", "max")])
    for row in lines.filter(pc.field("line_min") != pc.field("line_max")).sort_by("line_max")[:1].to_pylist():
        raise Refused(
            f'{path} was refused: case "{row["case_id"]}" is on lines {row["line_min"]} and {row["line_max"]}. '
            "Give each case once."
        )
