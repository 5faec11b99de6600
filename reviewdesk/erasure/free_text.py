"""The stored texts that can quote a case without being its row: bad rows, ledgers' messages and notes, and pages."""

import html
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from reviewdesk.database import Relation, create
from reviewdesk.erasure.fields import FREE_TEXT
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.inbox.readers.source import NOT_KEPT
from reviewdesk.lake import Lake
from reviewdesk.lake.datasets import QUARANTINE, TEXT
from reviewdesk.lake.erasures import ERASED
from reviewdesk.project import Project
from reviewdesk.report import page_files

BETWEEN_TAGS = re.compile(rb"(?<!<style)>([^<]+)")


def bad_rows(stored: StoredRows) -> Relation:
    """Create the table `bad_rows`: the quarantined rows that still have their text."""
    rows = stored.read({QUARANTINE.name: [batch.name for batch in stored.batches if batch.bad_rows]})
    kept = f"raw not in ('{ERASED}', {NOT_KEPT})"
    return create(stored.db, "bad_rows", f"(select name, sequence, raw from {rows} where {kept})")


def ledger_texts(lake: Lake) -> set[str]:
    found: set[str] = set()

    def note(text: str) -> str:
        found.add(text)
        return text

    for ledger, fields in FREE_TEXT.items():
        replace_texts(lake.records(ledger) if fields else [], fields, note)
    return found - {ERASED}


def replace_texts(value: Any, fields: tuple[str, ...], replace: Callable[[str], str], *, inside: bool = False) -> Any:
    """A copy of a JSON value, with `replace` applied to each string in these fields."""
    if isinstance(value, dict):
        return {key: replace_texts(item, fields, replace, inside=key in fields) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_texts(item, fields, replace, inside=inside) for item in value]
    return replace(value) if inside and isinstance(value, str) else value


def morning_pages(project: Project) -> Iterator[Path]:
    """Unlike other pages, these show slice values and runs' messages. `report` can write any of them again."""
    for pattern in (page_files.INDEX, page_files.MORNINGS):
        yield from (project.root / page_files.FOLDER).glob(pattern)


def page_texts(project: Project) -> pa.Table:
    """What each morning page shows as text."""
    rows = []
    for page in morning_pages(project):
        body = b" ".join(page_files.search(page, BETWEEN_TAGS))
        rows.append({"page": page.name, "text": html.unescape(body.decode(errors="replace"))})
    return pa.Table.from_pylist(rows, pa.schema({"page": TEXT, "text": TEXT}))
