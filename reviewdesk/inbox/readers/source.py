"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass

from reviewdesk.database import Relation

NOT_KEPT = "'(not kept)'"  # SQL for the text of a malformed row, which may hold cells of any column


@dataclass(frozen=True)
class Column:
    name: str  # as the file spells it
    sql: str  # its value, as an expression on `Source.rows`
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Source:
    rows: Relation  # `line`, `malformed`, and the file's cells, not yet cast
    columns: list[Column]
    row_text: Callable[[list[Column]], str]  # gives an expression on `rows` for a row's text, with only these columns
