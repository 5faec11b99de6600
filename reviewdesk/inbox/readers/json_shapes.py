"""Find the rows in a JSON document: a list, an API response, a data frame in any orient, or a Label Studio export."""

from collections.abc import Iterator
from typing import Any

from reviewdesk.inbox.readers.label_studio import annotation_rows, is_task
from reviewdesk.inbox.readers.source import Hints

RESPONSE_KEYS = ("data", "items", "predictions", "records", "results", "rows")
INDEX = "index"  # the column for a data frame's index, whose own name pandas does not write


def find_rows(document: Any, hints: Hints) -> Iterator[Any]:
    """Each row as an object. Anything else is passed on, to become a bad row."""
    for row in _unwrap(document, hints) if isinstance(document, dict) and not is_task(document) else _listed(document):
        if is_task(row):
            yield from annotation_rows(row)
        else:
            yield _named(hints.options.header, row)


def _unwrap(document: dict[str, Any], hints: Hints) -> list[Any]:
    values = list(document.values())
    match document:
        case {"columns": [str(), *_] as names, "data": [] | [list(), *_] as data}:  # orient="split"
            labels = document.get(INDEX) or range(len(data))
            return [_named([INDEX, *names], [label, *row]) for label, row in zip(labels, data, strict=True)]
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        if hints.has_key(values[0]) or all(map(str.isdigit, document)):  # orient="index"
            return [{INDEX: label} | row for label, row in document.items()]
        return [{INDEX: label} | {name: cells[label] for name, cells in document.items()} for label in values[0]]
    if hints.has_key(document):
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):  # a list for each column
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [document]
    lists = [value for value in values if isinstance(value, list)]  # such as {"data": [...], "errors": []}
    tables = [each for each in lists if each and isinstance(each[0], dict)]
    is_empty_response = not any(lists) and any(document.get(name) == [] for name in RESPONSE_KEYS)
    return tables[0] if len(tables) == 1 else [] if is_empty_response or not document else [document]


def _listed(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def _named(names: list[str], row: Any) -> Any:
    return dict(zip(names, row, strict=True)) if isinstance(row, list) and len(row) == len(names) else row
