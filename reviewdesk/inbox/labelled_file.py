"""The file of labelled cases that `split` takes. A release rests on it, so one bad row stops the whole file."""

from pathlib import Path

import pyarrow as pa

from reviewdesk.database import records, scratch
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.layouts import Context, read_image
from reviewdesk.inbox.parse.parse_file import read_file
from reviewdesk.inbox.parse.parser import Parser, known
from reviewdesk.inbox.parse.score_columns import FORMS, read_scores
from reviewdesk.project import Project

BOX = ("defect_left", "defect_top", "defect_right", "defect_bottom")


def read_labelled(project: Project, path: Path) -> pa.Table:
    """The file's cases in its own order. `logits` is NULL where the scores are missing or not finite."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Name a CSV, xlsx, Parquet or JSON file of labelled cases.")
    with scratch(project.work) as db:
        try:
            read_file(db, Context(project, path.resolve()), _labelled, None)
            bad = records(db, "select line, fault.*, count(*) over () as n from parsed where fault not null order by 1")
            if bad:
                line, reason, column, count = bad[0].values()
                place = f" in {column}" if column else ""
                raise Refused(f"line {line} is bad ({reason}{place}). Mend or remove its bad rows ({count:,} in all).")
        except Refused as refusal:
            raise Refused(f"{path} was refused: {refusal}") from None
        return db.sql("select * exclude (fault, fallback) from parsed order by line").to_arrow_table()


def _labelled(parser: Parser, context: Context) -> None:
    parser.id("case_id", "missing_id")
    if parser.find("receipt_id"):
        parser.id("receipt_id", "missing_receipt_id")
        parser.fault("is_blank(receipt_id)", "missing_receipt_id", "receipt_id")
    else:
        parser.lacks("receipt_id (a copy of case_id will do, if no receipt was captured twice)")
    parser.word("device", "unknown", required=True)
    parser.class_name("label", parser.find("label", required=True))
    parser.fault("label is null", "missing_label", "label")
    parser.optional("model_revision")
    parser.values["population"] = f"lower({known(parser.find('population'))})"
    for side in BOX:
        parser.number(side)
    read_image(parser, context, required=False)
    if not read_scores(parser, None, required=False) and not parser.find("image"):
        parser.lacks(f"image or scores ({FORMS})")
