"""Turn a file's columns into typed ones, and say what is wrong with each bad row.

A layout asks a `Parser` for its columns one by one. The parser collects the SQL, and `finish` runs it in one pass.
"""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta

import pyarrow as pa

from reviewdesk.database import Database, create, literal
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.date_order import date_formats
from reviewdesk.inbox.readers.source import Column, Source
from reviewdesk.names import fold
from reviewdesk.settings import Input, Settings

FLOATS = ("FLOAT", "DOUBLE")
NUMERIC = re.compile(r"FLOAT|DOUBLE|DECIMAL.*|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
IDS = {fold("case_id"), fold("receipt_id")}
LOOKS_LIKE_DATA = re.compile(r"\b\d{4}|\d[-/.:]\d\d|@")  # a time, a long number or an email address


class Parser:
    def __init__(
        self, db: Database, source: Source, settings: Settings, options: Input, section: str | None, now: datetime
    ) -> None:
        """`section` names the `[inputs.*]` that `options` came from, for messages."""
        self.db, self.source, self.settings, self.options, self.section = db, source, settings, options, section
        self.now = now
        self.values: dict[str, str] = {}  # SQL on `source`, by name; those that start with _ are for checks alone
        self.outputs: dict[str, str] = {}  # SQL on the values, where a column is not its value as it stands
        self._faults: list[tuple[str, str, str]] = [("malformed", "malformed_row", "")]
        self._times: dict[str, Column] = {}
        self._missing: list[str] = []
        self._asked: dict[str, str] = {}

        self.columns: dict[str, list[Column]] = defaultdict(list)  # by our name for them, folded
        for column in source.columns:
            self.columns[fold(column.name.strip(' "'))].append(column)
        self.used: set[Column] = set()

        self._mapped = {fold(ours): found for ours, theirs in options.columns.items() if (found := self._all(theirs))}
        # With predicted_class = "label", the file's `label` is not the true label too. Ids and slices may be copies.
        slices = set(map(fold, settings.slices))
        for ours in self._mapped.keys() - IDS - slices:
            for name in {fold(column.name.strip(' "')) for column in self._mapped[ours]} - IDS - slices:
                self.columns.pop(name, None)
        self.columns |= self._mapped

    def _all(self, name: str) -> list[Column]:
        return self.columns.get(fold(name), [])

    def find(self, *names: str, required: bool = False) -> Column | None:
        """The file's column for ours. Further names are other spellings of it."""
        self._asked |= {fold(name): name for name in names}
        spellings = [name for name in names if fold(name) in self._mapped] or names
        found = list(dict.fromkeys(column for name in spellings for column in self._all(name)))
        self.used.update(found)
        if len(found) > 1:
            raise Refused(f'both "{found[0].name}" and "{found[1].name}" could be its {names[0]} column. Remove one.')
        if required and not found:
            self.lacks(names[0])
        return found[0] if found else None

    def lacks(self, what: str) -> None:
        self._missing.append(what)

    def fault(self, condition: str, reason: str, column: str) -> None:
        """Quarantine the rows where a condition on the values holds. A row gets the first reason that fits it."""
        self._faults.append((condition, reason, column))

    def text(self, name: str, *, required: bool = False, if_empty: str | None = None) -> None:
        self.values[name] = text_of(self.find(name, required=required))
        if if_empty:
            self.fault(f"{name} is null", if_empty, name)

    def optional(self, name: str) -> None:
        """Text in which `NA` and its like mean none: they must not join cases into one receipt."""
        self.values[name] = known(self.find(name))

    def id(self, name: str, if_empty: str | None = None) -> None:
        """An id, which is required if there is a reason for an empty one."""
        if if_empty:
            self.text(name, required=True, if_empty=if_empty)
        else:
            self.optional(name)
        self.fault(f"is_rounded({name})", "rounded_id", name)

    def word(self, name: str, default: str, *, required: bool = False) -> None:
        self.values[name] = f"coalesce(plain_name({known(self.find(name, required=required))}), {literal(default)})"

    def read(self, name: str, column: Column | None, cast: Callable[[Column | None], str], reason: str) -> None:
        """Cast a column. A cell that holds something, and is not understood, is a fault."""
        self.values[name] = cast(column)
        if column:
            self.values[f"_{name}"] = column.sql
            typed = text_of(Column(column.name, f"_{name}", column.type))
            self.fault(f"{name} is null and not is_blank({typed})", reason, column.name)

    def flag(self, name: str) -> None:
        self.read(name, self.find(name), lambda column: f"read_flag({text_of(column)})", "unreadable_flag")

    def number(self, name: str, *, required: bool = False) -> None:
        column = self.find(name, required=required)
        self.read(name, column, number_of, "unreadable_number")
        self.outputs[name] = f"nullif({name}, 'nan'::double)"

    def amount(self, name: str, *, required: bool = False) -> None:
        """A number that could be over 1,000, so that 1,200 could be read both ways."""
        self.number(name, required=required)
        self.fault(f"not isnan({name}) and not is_roster_figure({name})", "unreadable_number", name)
        if self.find(name):
            self.fault(rf"regexp_full_match(trim(_{name}::varchar), '[1-9],\d{{3}}')", "ambiguous_number", name)

    def class_name(self, name: str, column: Column | None) -> None:
        self.read(name, column, lambda _: self.translated(column, self.settings.class_of), "unknown_class")

    def translated(self, column: Column | None, translate: Callable[[str], str | None]) -> str:
        """SQL for a Python function of a column's text. The function is called once for each distinct text."""
        if not column:
            return "null::varchar"
        texts = self.db.sql(f"select distinct {text_of(column)} from source").to_arrow_table()[0].drop_null()
        table = f"translations_{len(self.values)}"
        meanings = pa.array(map(translate, texts.to_pylist()), pa.string())
        create(self.db, table, pa.table({"text": texts, "meaning": meanings}))
        return f"(select meaning from {table} where text = {text_of(column)})"

    def time(self, name: str, *, required: bool = False, future: bool = False) -> None:
        column = self.find(name, required=required)
        self.read(name, column, _time_of, "unreadable_time")
        if column:
            self._times[name] = column
            if required:
                self.fault(f"{name} is null", "unreadable_time", column.name)
            self.fault(f"{name} < timestamptz '1970-01-02 00:00:00+00'", "zero_time", column.name)
            limit = self.now + timedelta(days=3650 if future else 1)
            self.fault(f"{name} > timestamptz '{limit}'", "future_time", column.name)

    def finish(self) -> None:
        """Make the table `parsed`: `line`, our columns, and `fault`, which is NULL for a good row."""
        self._check_columns()
        written = [text_of(column) for column in self._times.values() if column.type == "VARCHAR"]
        formats = date_formats(self.db, written, self.options.date_order, self.section)
        self.db.execute("set variable date_formats = ?", [formats])
        self.db.execute(f"set timezone = {literal(self.options.timezone or self.settings.timezone)}")

        values = ", ".join(f"{value} as {name}" for name, value in self.values.items())
        kept = {name: name for name in self.values if not name.startswith("_")} | self.outputs
        outputs = ", ".join(f"{value} as {name}" for name, value in kept.items())
        faults = " ".join(
            f"when {condition} then {{'reason': '{reason}', 'column_name': nullif({literal(column)}, '')}}"
            for condition, reason, column in self._faults
        )
        self.db.execute(f"""
            create or replace table parsed as
            select line, case {faults} end as fault, {outputs} from (select line, malformed, {values} from source)
        """)

    def _check_columns(self) -> None:
        for ours in self.options.columns:
            if fold(ours) not in self._asked:
                nearest = difflib.get_close_matches(ours, self._asked.values(), 1, 0)[0]
                raise UsageError(
                    f'reviewdesk.toml: "{ours}" in `columns` under [inputs.{self.section}] is not a column of ours. '
                    f'Did you mean {nearest}? Write ours = "theirs".'
                )
        if self._missing:
            names = ", ".join(column.name for column in self.source.columns[:30])
            if not self.used and LOOKS_LIKE_DATA.search(names):  # which a stored message must not quote
                names = "not named, since its first row holds data"
            mapping = f', or map yours under [inputs.{self.section}]: columns = {{ ours = "theirs" }}'
            raise Refused(
                f"it has no column for {'; nor for '.join(self._missing)}. Its columns are: {names}. "
                f"Add what is missing{mapping if self.section else ''}."
            )


def text_of(column: Column | None) -> str:
    """SQL for a cell as trimmed text, NULL when empty. Data frames store the id 7 as 7.0 beside an empty cell."""
    if column is None:
        return "null::varchar"
    if column.type in FLOATS:
        return rf"nullif(regexp_replace({column.sql}::varchar, '\.0$|^-?nan$', ''), '')"
    return f"nullif(trim({column.sql}::varchar), '')"


def known(column: Column | None) -> str:
    return f"case when not is_blank({text_of(column)}) then {text_of(column)} end"


def number_of(column: Column | None) -> str:
    if column and NUMERIC.fullmatch(column.type):
        return f"{column.sql}::double"
    return f"read_number({text_of(column)})"


def _time_of(column: Column | None) -> str:
    if column and column.type.startswith(("TIMESTAMP", "DATE")):
        zoned = "TZ" in column.type or "ZONE" in column.type
        return f"try({column.sql}{'' if zoned else '::timestamp'}::timestamptz)"
    return f"read_time({text_of(column)}, getvariable('date_formats'))" if column else "null::timestamptz"
