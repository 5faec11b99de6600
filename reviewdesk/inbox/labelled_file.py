"""The files that `split`, `--scores` and `--expect` take. A release rests on them, so one bad row refuses a file."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from reviewdesk.database import scratch
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.layouts import read_image
from reviewdesk.inbox.parse.parse_file import parse_file
from reviewdesk.inbox.parse.parser import Parser, nonblank_text
from reviewdesk.inbox.parse.score_columns import FORMS, read_scores
from reviewdesk.project import Project

BOX = ("defect_left", "defect_top", "defect_right", "defect_bottom")


def read_labelled(project: Project, path: Path) -> pa.Table:
    """The file's cases in its own order. `logits` is NULL where the scores are missing or not finite."""
    return _read_whole(project, path, _labelled, "labelled cases", "fallback, logged_decision")


def read_case_scores(project: Project, path: Path) -> pa.Table:
    """A model's scores by `case_id`, with the columns of `STORED_SCORES`."""
    return _read_whole(project, path, _case_scores, "case ids and scores", "logged_decision")


def read_scored_images(project: Project, path: Path) -> pa.Table:
    """A model's scores by `image`."""
    return _read_whole(project, path, _scored_images, "images and their scores", "logged_decision")


def _read_whole(project: Project, path: Path, layout: Callable[[Parser], None], holds: str, unused: str) -> pa.Table:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a CSV, xlsx, Parquet or JSON file of {holds}.")
    with scratch(project.work) as db:
        try:
            parsed = parse_file(db, Context(project, path.resolve(), path.resolve().parent), layout)
            for line, reason, column in db.execute(f"from {parsed.bad} order by line limit 1").fetchall():
                place = f" in {column}" if column else ""
                remedy = f"Mend or remove its bad rows ({parsed.bad_rows:,} in all)."
                raise Refused(f"line {line} is bad ({reason}{place}). {remedy}")
        except Refused as refusal:
            raise Refused(f"{path} was refused: {refusal}") from None
        return db.sql(f"select * exclude ({unused}) from {parsed.good} order by line").to_arrow_table()


def _case_scores(parser: Parser) -> None:
    parser.id("case_id", "missing_id")
    parser.optional_text("model_revision")
    parser.values["logged_decision"] = parser.values["label"] = "null::varchar"
    read_scores(parser)


def _scored_images(parser: Parser) -> None:
    read_image(parser, required=True)
    parser.values |= {"label": "null::varchar", "logged_decision": "null::varchar"}
    read_scores(parser)
    parser.reject_if(f"({parser.outputs['fallback']}) is not null", "missing_scores", "")


def _labelled(parser: Parser) -> None:
    parser.id("case_id", "missing_id")
    if parser.find("receipt_id"):
        parser.id("receipt_id", "missing_receipt_id")
        parser.reject_if("is_blank(receipt_id)", "missing_receipt_id", "receipt_id")
    else:
        parser.report_missing("receipt_id (a copy of case_id will do, if no receipt was captured twice)")
    parser.category("device", "unknown", required=True)
    parser.class_name("label", parser.find("label", required=True))
    parser.reject_if("label is null", "missing_label", "label")
    parser.optional_text("model_revision")
    parser.values["population"] = f"lower({nonblank_text(parser.find('population'))})"
    for side in BOX:
        parser.number(side)
    read_image(parser, required=False)
    parser.values["logged_decision"] = "null::varchar"  # a build decides every case itself
    if not read_scores(parser, required=False) and not parser.find("image"):
        parser.report_missing(f"image or scores ({FORMS})")
