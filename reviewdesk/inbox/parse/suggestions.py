"""Suggest a `columns` setting for a file that lacks a column, from its own names and the look of its first rows."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from reviewdesk.database import Database, Relation
from reviewdesk.inbox.file_names import IMAGE, ignored_as
from reviewdesk.inbox.limits import MAX_PATH_STEPS
from reviewdesk.inbox.readers.nested import cell_as_json, load_macros
from reviewdesk.inbox.readers.source import Column
from reviewdesk.names import fold
from reviewdesk.settings import Settings

SAMPLE_ROWS, SAMPLE_COLUMNS = 20, 200
NUMBER = r"(?>-?\d*[.,]?\d+(?:e[-+]?\d+)?%?)"
TIME = r"\d{4}-\d\d-\d\d.*|\d\d?[-/.]\d\d?[-/.]\d\d.*|.* \d\d?:\d\d.*|1\d{9}(\d{3}){0,3}(\.\d+)?"
# What other systems call our columns, best first. Names are folded.
USUAL_NAMES = {
    "case_id": ["case|inferenceid|eventid|requestid|predictionid", "(^|[.])id$", "id$|key$"],
    "received_at": ["receiv|creat|infer|event|captur", ""],
    "finished_at": ["finish|submit|complet|end|done", "creat|updat", ""],
    "observed_at": [""],
    "starts_at": ["start|begin|from"],
    "ends_at": ["end|finish|until|to$"],
    "reviewer": ["reviewer|annotator|worker|label+er|rater|agent|user|by$|who"],
    "reviewers": ["reviewer|staff|people|headcount|agents|count"],
    "label": ["label|answer|truth|true|choice", "^(?!.*pred)"],
    "predicted_class": ["pred", "^(?!.*(tru|actual))"],
    "confidence": ["conf", "score|prob"],
    "image": [""],
}


def suggest_columns(
    samples: dict[str, list[str]], missing: list[str], optional: Iterable[str], settings: Settings
) -> dict[str, str]:
    """Our names, each with the file's. An `optional` name is suggested only for a nested field that has it."""
    found: dict[str, str] = {}

    def pick(ours: str, names: list[str], fits: Callable[[str], object]) -> bool:
        free = [name for name, texts in samples.items() if name not in found.values() and all(map(fits, texts))]
        if best := next((name for pattern in names for name in free if re.search(pattern, fold(name))), None):
            found[ours] = best
        return bool(best)

    tests: dict[str, Callable[[str], object]] = {
        **{name: re.compile(TIME).fullmatch for name in USUAL_NAMES if name.endswith("_at")},
        **dict.fromkeys(["reviewers", "confidence"], re.compile(NUMBER).fullmatch),
        **dict.fromkeys(["label", "predicted_class"], settings.class_of),
        "image": lambda text: ignored_as(text.rpartition("/")[2]) == IMAGE or text.lower().endswith(".pdf"),
    }
    wanted = [what.split()[0] for what in missing]
    for ours in (ours for ours in wanted if ours in USUAL_NAMES):
        pick(ours, [rf"(^|\.){fold(ours)}$", *USUAL_NAMES[ours]], tests.get(ours, bool))
    if any(what.startswith(("scores", "prob_", "logit_")) for what in wanted):
        numbers = re.compile(rf"\W*?{NUMBER}(?:[,;\s]+{NUMBER}){{{len(settings.classes) - 1}}}\W*").fullmatch
        by_class = False
        for name in settings.classes:
            spellings = "|".join(re.escape(each) for each, meaning in settings.spellings.items() if meaning == name)
            is_logit = pick(f"logit_{name}", [f"logit.*({spellings})|({spellings}).*logit"], tests["confidence"])
            by_class |= is_logit or pick(f"prob_{name}", [spellings], tests["confidence"])
        if not (by_class or pick("logits", ["logit"], numbers) or pick("probs", [""], numbers)):
            for ours in ("predicted_class", "confidence"):
                pick(ours, USUAL_NAMES[ours], tests[ours])
    for ours in (ours for ours in optional if ours not in found and ours != "label"):
        pick(ours, [rf"\.{re.escape(fold(ours))}$"], bool)
    return found


def as_setting(columns: dict[str, str]) -> str:
    """The line for reviewdesk.toml."""
    keys = {ours: ours if re.fullmatch(r"[\w-]+", ours, re.ASCII) else _quoted(ours) for ours in columns}
    return f"columns = {{ {', '.join(f'{keys[ours]} = {_quoted(theirs)}' for ours, theirs in columns.items())} }}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def first_values(db: Database, rows: Relation, columns: list[Column]) -> dict[str, list[str]]:
    """The first rows' values that are not empty, by column or dotted path."""
    load_macros(db)
    cells = [
        f"if(regexp_matches({column.sql}::varchar, '^[[{{]'), {cell_as_json(column)}, to_json({column.sql}::varchar))"
        for column in columns[:SAMPLE_COLUMNS]
    ]
    samples = defaultdict(list)
    for row in db.execute(f"select {', '.join([*cells, 'line'])} from {rows} limit {SAMPLE_ROWS}").fetchall():
        for column, cell in zip(columns, row, strict=False):
            with suppress(RecursionError):
                for path, text in _leaves(column.name, json.loads(cell or "null")):
                    samples[path].append(text)
    return samples


def _leaves(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if path.count(".") >= MAX_PATH_STEPS:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(f"{path}.{key}", child)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _leaves(path, value[0])
    elif value not in (None, "", []):
        yield path, (" ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()[:10_000]
