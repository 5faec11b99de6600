"""How the review page's answers reach the lake: each run first writes the new ones to input files in `desk/`.

An answer is assigned its file in one transaction, and the file is written afterwards. So a run that dies between the
two leaves the next one to write the same file, and an answer is never in two files or in none.
"""

import json
import sqlite3
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from reviewdesk.desk.state import open_state, state_file, transaction
from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import replacing
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.names import CANNOT_JUDGE
from reviewdesk.project import Project
from reviewdesk.sheets import escape_formula

Answer = dict[str, Any]

INPUT_OF = {"review": "reviews", "adjudicate": "outcomes"}


def hand_over_answers(project: Project) -> list[InputFile]:
    """Write the answers that are in no file yet. Hold the project's lock. The server may be running.

    Returns the database as a file to refuse if it cannot be used, so that the run goes on and reports it.
    """
    try:
        if state_file(project).exists():
            _write_files(project)
    except ReviewdeskError as error:
        return [InputFile("reviews", state_file(project), problem=str(error))]
    return []


def _write_files(project: Project) -> None:
    with open_state(project) as db:
        name = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}.jsonl"
        with transaction(db):
            for task, kind in INPUT_OF.items():
                db.execute(
                    "update assignments set file = ? where state = 'answered' and file is null and task = ?",
                    [project.relative(project.desk / kind / name), task],
                )
        for file in _files(db):
            if not (project.root / file).exists():
                lines = [json.dumps(_as_input(answer), default=str) + "\n" for answer in _read(db, "file = ?", file)]
                with replacing(project.root / file) as draft:
                    draft.write_text("".join(lines))


def unpublished_answers(
    db: sqlite3.Connection, published_files: Collection[str], case_ids: Collection[str] | None = None
) -> list[Answer]:
    """The answers that a warehouse built from these files does not hold: for all cases, or for some."""
    if case_ids is None:
        answers = _read(db, "true")
    else:
        answers = _read(db, "case_id in (select value from json_each(?))", json.dumps(list(case_ids)))
    return [answer for answer in answers if answer["file"] not in published_files]


def _files(db: sqlite3.Connection) -> list[str]:
    query = "select distinct file from assignments where state = 'answered' and file is not null"
    return [file for (file,) in db.execute(query).fetchall()]


def _read(db: sqlite3.Connection, condition: str, *parameters: str) -> list[Answer]:
    query = f"""
        select task, case_id, reviewer, label, started_at, finished_at, file,
            json_extract(details, '$.prediction') is not null as prediction_shown
        from assignments
        where state = 'answered' and {condition}
        order by finished_at, ticket
    """
    return [
        dict(row)
        | {time: datetime.fromtimestamp(row[time], UTC) for time in ("started_at", "finished_at")}
        | {"prediction_shown": bool(row["prediction_shown"])}
        for row in db.execute(query, parameters).fetchall()
    ]


def _as_input(answer: Answer) -> Answer:
    """A row for `inbox/reviews` or `inbox/outcomes`. Both undo a sheet's formula escaping, so the text is escaped."""
    row = {
        "case_id": escape_formula(answer["case_id"]),
        "reviewer": escape_formula(answer["reviewer"]),
        "label": answer["label"] or CANNOT_JUDGE,
    }
    if answer["task"] == "adjudicate":
        return row | {"source": "adjudication", "observed_at": answer["finished_at"]}
    return row | {name: answer[name] for name in ("started_at", "finished_at", "prediction_shown")}
