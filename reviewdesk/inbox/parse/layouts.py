"""The columns of each input, and the checks that quarantine its rows."""

import re

from reviewdesk.database import literal
from reviewdesk.inbox.limits import MAX_SHIFT_DAYS
from reviewdesk.inbox.parse.parser import Parser, number_of, text_of
from reviewdesk.inbox.parse.score_columns import NO_SCORES, read_scores
from reviewdesk.inbox.readers.label_studio import implied_columns
from reviewdesk.inbox.readers.source import Column
from reviewdesk.names import CANNOT_JUDGE, fold
from reviewdesk.scoring.manifest import ID_PATTERN
from reviewdesk.scoring.photo_measures import MEASURES
from reviewdesk.sheets import unescape_sql

OTHER_TIME = re.compile(r"(?!started|received).*(time|date|stamp|edat|doneat)|ts|when")  # a folded header


def _case_columns(parser: Parser) -> None:
    parser.id("case_id", "missing_id")
    parser.time("received_at", required=True)
    parser.id("receipt_id")
    parser.category("device", "unknown")
    parser.reject_if("device = '(all)'", "reserved_name", "device")
    parser.flag("urgent")
    parser.outputs["urgent"] = "coalesce(urgent, false)"
    parser.class_name("label", parser.find("label"))
    slices = {name: column for name in parser.settings.slices if (column := parser.find(name))}
    names, values = ", ".join(map(literal, slices)), ", ".join(map(text_of, slices.values()))
    parser.values["slices"] = f"map([{names}]::varchar[], [{values}]::varchar[])"


def read_image(parser: Parser, *, required: bool) -> None:
    """Normalise `image`, so that one photo has one path whichever file names it."""
    folder, project = parser.context.folder, parser.context.project
    parser.values["image"] = parser.map_distinct(
        parser.find("image", required=required),
        lambda text: project.relative(project.locate(text.replace("\\", "/"), folder)),
    )


def receipts(parser: Parser) -> None:
    _case_columns(parser)
    read_image(parser, required=True)
    parser.outputs |= dict.fromkeys(MEASURES, "null::double")
    parser.outputs |= NO_SCORES | {
        "from_image": "true",
        "logged_decision": "null::varchar",
        "logged_release": "null::varchar",
        "model_revision": "null::varchar",
    }


def scores(parser: Parser) -> None:
    _case_columns(parser)
    read_image(parser, required=False)
    parser.optional_text("model_revision")
    # A column of this name may as well hold an app's version, so only what has the form of our ids is kept.
    parser.values["logged_release"] = f"nullif(regexp_extract({text_of(parser.find('release'))}, '^{ID_PATTERN}$'), '')"
    parser.cast(
        "logged_decision",
        parser.find("decision"),
        lambda column: f"read_decision({text_of(column)})",
        "unknown_decision",
    )
    read_scores(parser)
    for name in MEASURES:  # they only help to explain an incident, so a value that is no number costs no case
        parser.values[name] = number_of(parser.find(name))
        parser.outputs[name] = f"if(isfinite({name}), {name}, null)"
    parser.outputs["from_image"] = "false"


def _answer(parser: Parser, column: Column | None) -> None:
    """A `label` that may be "cannot judge", which is the empty string in checks and NULL in the output."""
    class_of = parser.settings.class_of
    named = parser.map_distinct(
        column, lambda text: class_of(text) or ("" if fold(text) == fold(CANNOT_JUDGE) else None)
    )
    parser.cast("label", column, lambda _: named, "unknown_class")
    parser.outputs["label"] = "nullif(label, '')"


def reviews(parser: Parser) -> None:
    parser.assume(label_studio := implied_columns({column.name for column in parser.source.columns}))
    _answer(parser, parser.find("label", required=True))
    parser.reject_if("label is null", "unanswered", "label")
    parser.id("case_id", "missing_id")
    parser.text("reviewer", required=True, if_empty="missing_reviewer")
    parser.reject_if("lower(reviewer) = '(all)'", "reserved_name", "reviewer")
    parser.outputs |= {"case_id": unescape_sql("case_id"), "reviewer": _reviewer(parser)}
    parser.time("finished_at")
    # A sheet may have no times. A file that has them under another name must not be dated by its arrival.
    if not parser.find("finished_at") and any(map(OTHER_TIME.fullmatch, parser.columns)):
        parser.report_missing("finished_at")
    parser.time("started_at")
    if label_studio:
        parser.values["_seconds"] = number_of(parser.find("lead_time"))
        parser.outputs["started_at"] = "finished_at - to_seconds(if(_seconds between 0 and 1e8, _seconds, null))"
    elif parser.find("started_at") and parser.find("finished_at"):
        _shortest_reading(parser)
    parser.flag("prediction_shown")


def _shortest_reading(parser: Parser) -> None:
    """Where the clocks go back, a local time has two readings. Take those that make the review shortest."""
    start, end = (f"first_occurrence({name}, trim(_{name}::varchar))" for name in ("started_at", "finished_at"))
    parser.outputs["started_at"] = f"if(finished_at < started_at, {start}, started_at)"
    parser.outputs["finished_at"] = f"if(started_at <= {end}, {end}, finished_at)"
    parser.reject_if(f"finished_at < {parser.outputs['started_at']}", "ends_before_start", "finished_at")


def _reviewer(parser: Parser) -> str:
    """SQL for the reviewer that a name or alias stands for. pandas writes the annotator 2 as 2.0 beside an empty cell.

    The review page's files take no aliases: it recognises a person's earlier answers by the name on their link.
    """
    name = f"plain_name({unescape_sql('reviewer')})"
    names = parser.settings.reviewer_names if parser.context.kind else {}
    aliases = ", ".join(f"{literal(alias)}: {literal(reviewer)}" for alias, reviewer in names.items())
    return rf"coalesce(map {{{aliases}}}[regexp_replace({name}, '^(\d+)\.0$', '\1')], {name})" if names else name


def outcomes(parser: Parser) -> None:
    parser.id("case_id", "missing_id")
    parser.time("observed_at", required=True)
    parser.outputs["case_id"] = f"if(source = 'adjudication', {unescape_sql('case_id')}, case_id)"  # from our sheet
    _answer(parser, label := parser.find("label"))
    parser.optional_text("result")
    if not label and not parser.find("result"):
        parser.report_missing("label or result")
    parser.reject_if("label is null and result is null and source = 'adjudication'", "unanswered", "label")
    parser.outputs["result"] = "if(label = '' and source = 'adjudication', 'cannot_judge', result)"
    parser.reject_if(f"nullif(label, '') is null and {parser.outputs['result']} is null", "missing_label", "label")
    parser.category("source", "")
    parser.number("audit_probability")
    default_source = "if(isfinite(audit_probability), 'audit', 'outcome')"
    parser.outputs["source"] = f"coalesce(nullif(source, ''), {default_source})"
    parser.reject_if(
        "not isnan(audit_probability) and not is_audit_probability(audit_probability)",
        "invalid_audit_probability",
        "audit_probability",
    )


def roster(parser: Parser) -> None:
    parser.time("starts_at", required=True, future=True)
    parser.time("ends_at", required=True, future=True)
    parser.reject_if("ends_at < starts_at", "ends_before_start", "ends_at")
    parser.reject_if(f"ends_at > starts_at + interval {MAX_SHIFT_DAYS} days", "shift_too_long", "ends_at")
    parser.roster_figure("reviewers", required=True)
    parser.reject_if("reviewers is null or isnan(reviewers)", "unreadable_number", "reviewers")
    parser.roster_figure("cases_per_reviewer_hour")


LAYOUTS = {layout.__name__: layout for layout in (receipts, scores, reviews, outcomes, roster)}
