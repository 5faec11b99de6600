"""What every reader is given, and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from reviewdesk.database import Relation
from reviewdesk.names import fold
from reviewdesk.settings import Input

NOT_KEPT = "'(not kept)'"  # SQL for the text of a malformed row, which may hold cells of any column


@dataclass(frozen=True)
class Hints:
    """What the project knows about a file before it is read."""

    folder: str  # as it is shown, which for a download is not where the file now lies
    name: str
    kind: str | None
    options: Input

    def has_key(self, names: Iterable[str]) -> bool:
        """Whether these names include the key column, by which a reader finds the header, sheet or list of rows."""
        key = fold("starts_at" if self.kind == "roster" else "case_id")
        mapped = [theirs for ours, theirs in self.options.columns.items() if fold(ours) == key]
        spellings = {key, *map(fold, mapped), *(fold(path.partition(".")[0]) for path in mapped)}
        return any(fold(name.strip(' "')) in spellings for name in names)

    def advice(self, setting: str, otherwise: str) -> str:
        """The way out of a refusal. The file that `split` takes has no settings."""
        return f"Set {setting} under [inputs.{self.kind}], or {otherwise}." if self.kind else f"Please {otherwise}."


@dataclass(frozen=True)
class Column:
    name: str  # as the file spells it
    sql: str  # its value, as an expression on `Source.rows`
    type: str = "VARCHAR"
    from_folder: bool = False


@dataclass(frozen=True)
class Source:
    rows: Relation  # `line`, `malformed`, and the file's cells, not yet cast
    columns: list[Column]  # none for an empty part
    row_text: Callable[[list[Column]], str]  # gives an expression on `rows` for a row's text, with only these columns
    format: str  # in words, for `check`


NO_ROWS = Source(Relation("(select 0::bigint as line, false as malformed limit 0)"), [], lambda _: "''", "empty")
