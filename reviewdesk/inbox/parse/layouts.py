"""The columns of each input, and what makes a row of it bad."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.database import literal
from reviewdesk.inbox.parse.parser import Parser, text_of
from reviewdesk.inbox.parse.score_columns import NO_SCORES, read_scores
from reviewdesk.project import Project
from reviewdesk.scoring.policy import Policy
from reviewdesk.sheets import unguarded
from reviewdesk.storage.s3 import S3Path


@dataclass(frozen=True)
class Context:
    project: Project
    path: Path
    policy: Policy | None = None  # the active release's
    folder: Path | S3Path | None = None  # where its images' paths start, if not beside `path`


def _case(parser: Parser) -> None:
    parser.id("case_id", "missing_id")
    parser.time("received_at", required=True)
    parser.id("receipt_id")
    parser.word("device", "unknown")
    parser.fault("device = '(all)'", "reserved_name", "device")
    parser.flag("urgent")
    parser.outputs["urgent"] = "coalesce(urgent, false)"
    parser.class_name("label", parser.find("label"))
    slices = {name: column for name in parser.settings.slices if (column := parser.find(name))}
    names, values = ", ".join(map(literal, slices)), ", ".join(map(text_of, slices.values()))
    parser.values["slices"] = f"map([{names}]::varchar[], [{values}]::varchar[])"


def read_image(parser: Parser, context: Context, *, required: bool) -> None:
    """`image` as the project stores paths, so that one photo has one path whichever file names it."""
    folder, project = context.folder or context.path.parent, context.project
    parser.values["image"] = parser.translated(
        parser.find("image", required=required),
        lambda text: project.relative(project.locate(text.replace("\\", "/"), folder)),
    )


def receipts(parser: Parser, context: Context) -> None:
    _case(parser)
    read_image(parser, context, required=True)
    parser.outputs |= NO_SCORES | {
        "from_image": "true",
        "logged_decision": "null::varchar",
        "model_revision": "null::varchar",
    }


def scores(parser: Parser, context: Context) -> None:
    _case(parser)
    read_image(parser, context, required=False)
    parser.optional("model_revision")
    parser.read(
        "logged_decision",
        parser.find("decision"),
        lambda column: f"read_decision({text_of(column)})",
        "unknown_decision",
    )
    read_scores(parser, context.policy)
    parser.outputs["from_image"] = "false"


def reviews(parser: Parser, context: Context) -> None:
    parser.class_name("label", parser.find("label", required=True))
    parser.fault("label is null", "unanswered", "label")
    parser.id("case_id", "missing_id")
    parser.text("reviewer", required=True, if_empty="missing_reviewer")
    parser.fault("lower(reviewer) = '(all)'", "reserved_name", "reviewer")
    parser.outputs |= {"case_id": unguarded("case_id"), "reviewer": f"plain_name({unguarded('reviewer')})"}
    parser.time("finished_at", required=True)
    parser.time("started_at")
    parser.fault("finished_at < started_at", "ends_before_start", "finished_at")
    parser.flag("prediction_shown")


def outcomes(parser: Parser, context: Context) -> None:
    parser.id("case_id", "missing_id")
    parser.time("observed_at", required=True)
    parser.class_name("label", label := parser.find("label"))
    parser.optional("result")
    if not label and not parser.find("result"):
        parser.lacks("label or result")
    parser.fault("label is null and result is null", "missing_label", "label")
    parser.word("source", "")
    parser.number("audit_probability")
    unnamed = "if(isfinite(audit_probability), 'audit', 'outcome')"
    parser.outputs["source"] = f"coalesce(nullif(source, ''), {unnamed})"
    parser.fault(
        "not isnan(audit_probability) and not is_audit_probability(audit_probability)",
        "invalid_audit_probability",
        "audit_probability",
    )


def roster(parser: Parser, context: Context) -> None:
    parser.time("starts_at", required=True, future=True)
    parser.time("ends_at", required=True, future=True)
    parser.fault("ends_at < starts_at", "ends_before_start", "ends_at")
    parser.amount("reviewers", required=True)
    parser.fault("reviewers is null or isnan(reviewers)", "unreadable_number", "reviewers")
    parser.amount("cases_per_reviewer_hour")


LAYOUTS: dict[str, Callable[[Parser, Context], None]] = {
    layout.__name__: layout for layout in (receipts, scores, reviews, outcomes, roster)
}
