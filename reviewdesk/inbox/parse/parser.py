"""Cast a file's columns to typed ones, and give each bad row its reason.

A layout declares its columns and checks on a `Parser`, which collects the SQL and runs it in one pass.
"""

import difflib
import logging
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.date_order import date_formats, infer_date_order
from reviewdesk.inbox.parse.suggestions import as_setting, first_values, suggest_columns
from reviewdesk.inbox.parse.zone_names import zone_offsets
from reviewdesk.inbox.readers.source import Column, Source
from reviewdesk.names import fold
from reviewdesk.project import Project
from reviewdesk.scoring.policy import Policy
from reviewdesk.settings import Input
from reviewdesk.sheets import is_own_sheet
from reviewdesk.storage.s3 import S3Path

FLOATS = ("FLOAT", "DOUBLE")
NUMERIC = re.compile(r"FLOAT|DOUBLE|DECIMAL.*\)|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
MAX_DAYS_AHEAD = 30  # a row that is less far in the future waits, in case it is our clock that is wrong
FEW_TEXTS = 16  # for so few, a linear search of a map is much quicker than a join
IDS = {fold("case_id"), fold("receipt_id")}
LOOKS_LIKE_DATA = re.compile(r"\b\d{4}|\d[-/.:]\d\d|@")  # a time, a long number or an email address

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    project: Project
    path: Path
    folder: Path | S3Path  # where relative image paths start; `path` may be a download
    kind: str | None = None  # the input whose `[inputs.*]` settings apply
    policy: Policy | None = None  # the active release's
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # later times are in the future
    class_lists: frozenset[tuple[str, ...]] = frozenset()  # that the project has had

    @property
    def class_counts(self) -> list[int]:
        """How many scores a case may have, most first: one for each class, or as many as before classes were added."""
        classes = tuple(self.project.settings.classes)
        return sorted(
            {len(each) for each in (classes, *self.class_lists) if classes[: len(each)] == each}, reverse=True
        )

    @property
    def options(self) -> Input:
        return self.project.input(self.kind) if self.kind else Input()

    @property
    def timezone(self) -> str:
        """The zone of times that are written without one."""
        return self.options.timezone or self.project.settings.timezone


@dataclass(frozen=True)
class Reading:
    """How a file was understood, for `check` to show."""

    format: str
    timezone: str
    columns: dict[str, str]  # the file's name for each of ours
    from_folders: list[str]  # those of its names that are partition folders
    left_out: list[str]
    notes: list[str]  # settings that named a column which it lacks, and that did not refuse it


class MissingColumns(Refused):
    def __init__(self, message: str, reading: Reading, suggested: dict[str, str]) -> None:
        super().__init__(message)
        self.reading, self.suggested = reading, suggested


@dataclass(frozen=True)
class Parsed:
    rows: Relation  # `line`, our columns, and `fault`, which is NULL for a good row
    good: Relation  # `line` and our columns
    bad: Relation  # `line`, `reason` and `column_name`
    source: Relation  # the reader's rows
    row_text: str  # an expression on `source` for a row's text, without the columns that were not read
    good_rows: int
    bad_rows: int
    unanswered: int  # reviews with no label yet, which are neither good nor bad
    reading: Reading

    @property
    def rows_read(self) -> int:
        return self.good_rows + self.bad_rows


class Parser:
    def __init__(self, db: Database, source: Source, context: Context) -> None:
        self.db, self.source, self.context, self.settings = db, source, context, context.project.settings
        self.values: dict[str, str] = {}  # expressions on the source; names that start with _ are not output
        self.shared: dict[str, str] = {}  # expressions on `values` that several outputs and checks use, computed once
        self.outputs: dict[str, str] = {}  # expressions on `values`, which add to or replace them in the output
        self._checks: list[tuple[str, str, str]] = [("malformed", "malformed_row", "")]
        self._times: dict[str, Column] = {}
        self._missing: list[str] = []
        self._used: set[Column] = set()
        self._requested: dict[str, str] = {}
        self._found: dict[str, Column] = {}  # by our name
        self._supplied: set[str] = set()  # the folded spellings of those names

        self.columns: dict[str, list[Column]] = defaultdict(list)  # by our name for them, folded
        for column in source.columns:
            self.columns[fold(column.name.strip(' "'))].append(column)
        # `columns` describes another system's files, which may share an input with our own sheets.
        own_sheet = is_own_sheet(column.name for column in source.columns if not column.from_folder)
        self._mapping = {} if own_sheet else context.options.columns
        self._mapped = {fold(ours): found for ours, theirs in self._mapping.items() if (found := self._all(theirs))}
        # With predicted_class = "label", the file's `label` is not the true label too. Ids and slices may be copies.
        slices = set(map(fold, self.settings.slices))
        for ours in self._mapped.keys() - IDS - slices:
            for name in {fold(column.name.strip(' "')) for column in self._mapped[ours]} - IDS - slices:
                self.columns.pop(name, None)
        self.columns |= self._mapped

    def _all(self, name: str) -> list[Column]:
        return self.columns.get(fold(name), [])

    def find(self, *names: str, required: bool = False) -> Column | None:
        """The file's column for one of ours. Further names are alternative spellings."""
        self._requested |= {fold(name): name for name in names}
        spellings = [name for name in names if fold(name) in self._mapped] or names
        found = list(dict.fromkeys(column for name in spellings for column in self._all(name)))
        self._used.update(found)
        if found:
            self._found[names[0]] = found[0]
            self._supplied.update(map(fold, names))
        if len(found) > 1:
            raise Refused(f'both "{found[0].name}" and "{found[1].name}" could be its {names[0]} column. Remove one.')
        if required and not found:
            self.report_missing(names[0])
        return found[0] if found else None

    def assume(self, columns: dict[str, str]) -> None:
        """Map our names to the file's, unless the settings have."""
        implied = {fold(ours): self._all(theirs) for ours, theirs in columns.items() if fold(ours) not in self._mapped}
        self._mapped |= implied
        self.columns |= implied

    def report_missing(self, what: str) -> None:
        self._missing.append(what)

    def reject_if(self, condition: str, reason: str, column: str) -> None:
        """Quarantine the rows where a condition on the values holds. A row gets the first reason that fits it."""
        self._checks.append((condition, reason, column))

    def text(self, name: str, *, required: bool = False, if_empty: str | None = None) -> None:
        self.values[name] = text_of(self.find(name, required=required))
        if if_empty:
            self.reject_if(f"{name} is null", if_empty, name)

    def optional_text(self, name: str) -> None:
        """Text in which `NA` and the like are NULL, so that they do not group unrelated cases."""
        self.values[name] = nonblank_text(self.find(name))

    def id(self, name: str, if_empty: str | None = None) -> None:
        """An id. It is required if `if_empty` gives the reason to quarantine a row without one."""
        if if_empty:
            self.text(name, required=True, if_empty=if_empty)
        else:
            self.optional_text(name)
        self.reject_if(f"is_rounded({name})", "rounded_id", name)

    def category(self, name: str, default: str, *, required: bool = False) -> None:
        text = nonblank_text(self.find(name, required=required))
        self.values[name] = f"coalesce(plain_name({text}), {literal(default)})"

    def cast(self, name: str, column: Column | None, cast: Callable[[Column | None], str], reason: str) -> None:
        """A row is quarantined if its cell is not blank and the cast gives NULL."""
        self.values[name] = cast(column)
        if column:
            self.values[f"_{name}"] = column.sql
            typed = text_of(Column(column.name, f"_{name}", column.type))
            self.reject_if(f"{name} is null and not is_blank({typed})", reason, column.name)

    def flag(self, name: str) -> None:
        self.cast(name, self.find(name), lambda column: f"read_flag({text_of(column)})", "unreadable_flag")

    def number(self, name: str, *, required: bool = False) -> None:
        column = self.find(name, required=required)
        self.cast(name, column, number_of, "unreadable_number")
        self.outputs[name] = f"nullif({name}, 'nan'::double)"

    def roster_figure(self, name: str, *, required: bool = False) -> None:
        """A number that may exceed 1,000, so that 1,200 is ambiguous."""
        self.number(name, required=required)
        self.reject_if(f"not isnan({name}) and not is_roster_figure({name})", "unreadable_number", name)
        if self.find(name):
            self.reject_if(rf"regexp_full_match(trim(_{name}::varchar), '[1-9],\d{{3}}')", "ambiguous_number", name)

    def class_name(self, name: str, column: Column | None) -> None:
        self.cast(name, column, lambda _: self.map_distinct(column, self.settings.class_of), "unknown_class")

    def map_distinct(self, column: Column | None, translate: Callable[[str], str | None]) -> str:
        """SQL for a Python function of a column's text. The function is called once for each distinct text."""
        if not column:
            return "null::varchar"
        distinct = self.db.sql(f"select distinct {text_of(column)} from {self.source.rows}")
        texts = distinct.to_arrow_table()[0].drop_null()
        meanings = pa.array(map(translate, texts.to_pylist()), pa.string())
        table = create(self.db, f"translations_{len(self.values)}", pa.table({"text": texts, "meaning": meanings}))
        if len(texts) <= FEW_TEXTS:
            self.db.execute(f"set variable {table} = (select map_from_entries(list((text, meaning))) from {table})")
            return f"getvariable('{table}')[{text_of(column)}]::varchar"
        return f"(select meaning from {table} where text = {text_of(column)})"

    def time(self, name: str, *, required: bool = False, future: bool = False) -> None:
        column = self.find(name, required=required)
        self.cast(name, column, _time_of, "unreadable_time")
        if column:
            self._times[name] = column
            if required:
                self.reject_if(f"{name} is null", "unreadable_time", column.name)
            self.reject_if(f"{name} < timestamptz '1970-01-02 00:00:00+00'", "zero_time", column.name)
            limit = self.context.now + timedelta(days=3650 if future else MAX_DAYS_AHEAD)
            self.reject_if(f"{name} > timestamptz '{limit}'", "future_time", column.name)

    def run(self) -> Parsed:
        reading = self._check_columns()
        db, source, options, kind = self.db, self.source, self.context.options, self.context.kind
        written = [text_of(column) for column in self._times.values() if column.type == "VARCHAR"]
        times = " union all ".join(f"select line, {text} as text from {source.rows}" for text in written)
        order = options.date_order or (infer_date_order(db, Relation(f"({times})"), kind) if times else "dmy")
        db.execute("set variable date_formats = ?", [date_formats(order)])
        offsets = zone_offsets(self.context.timezone, self.context.now.year)
        db.execute("set variable zone_offsets = map(?, ?)", [list(offsets), list(offsets.values())])
        db.execute(f"set timezone = {literal(self.context.timezone)}")

        values = ", ".join(f"{value} as {name}" for name, value in self.values.items())
        kept = {name: name for name in self.values if not name.startswith("_")} | self.outputs
        outputs = ", ".join(f"{value} as {name}" for name, value in kept.items())
        faults = " ".join(
            f"when {condition} then {{'reason': '{reason}', 'column_name': nullif({literal(column)}, '')}}"
            for condition, reason, column in self._checks
        )
        shared = "".join(f", {value} as {name}" for name, value in self.shared.items())
        cast = f"select *{shared} from (select line, malformed, {values} from {source.rows})"
        rows = create(db, "parsed", f"(select line, case {faults} end as fault, {outputs} from ({cast}))")
        good = Relation(f"(select * exclude (fault) from {rows} where fault is null)")
        bad = Relation(f"(select line, fault.* from {rows} where fault.reason != 'unanswered')")
        counts = dict(db.execute(f"select fault.reason, count(*) from {rows} group by all").fetchall())
        good_rows, unanswered = counts.pop(None, 0), counts.pop("unanswered", 0)
        row_text = source.row_text([column for column in source.columns if column in self._used])
        return Parsed(rows, good, bad, source.rows, row_text, good_rows, sum(counts.values()), unanswered, reading)

    def _check_columns(self) -> Reading:
        kind, mapping = self.context.kind, self._mapping
        for ours in mapping:
            if fold(ours) not in self._requested:
                nearest = difflib.get_close_matches(ours, self._requested.values(), 1, 0)[0]
                raise UsageError(
                    f'reviewdesk.toml: "{ours}" in `columns` under [inputs.{kind}] is not a column of ours. '
                    f'Did you mean {nearest}? Write ours = "theirs".'
                )
        if not self.source.columns:  # an empty part
            return Reading(self.source.format, self.context.timezone, {}, [], [], [])
        lacking = {ours: theirs for ours, theirs in mapping.items() if fold(ours) not in self._mapped}
        unmet = {ours: theirs for ours, theirs in lacking.items() if fold(ours) not in self._supplied}
        own = [ours for ours in lacking if ours not in unmet]  # one input can take files from several sources
        notes = [f'It has no column "{lacking[ours]}", so its own {ours} is read.' for ours in own]
        slices = [name for name in self.settings.slices if fold(name) in self._requested.keys() - self._supplied]
        notes += [f'It has no column for the slice "{name}", which is left empty.' for name in slices]
        parents = {fold(column.name.partition(".")[0]): column for column in self.source.columns if "." in column.name}
        notes += [
            f'Its {self._requested[name]} has fields, such as "{parents[name].name}", which only `columns` can read.'
            for name in sorted((parents.keys() & self._requested) - self._supplied)
        ]
        opened = {column.name.partition(".")[0] for column in self._used}
        reading = Reading(
            self.source.format,
            self.context.timezone,
            {ours: column.name for ours, column in self._found.items()},
            [column.name for column in self._used if column.from_folder],
            [column.name for column in self.source.columns if column not in self._used and column.name not in opened],
            notes,
        )
        if self._missing or unmet:
            raise self._missing_columns(reading, unmet)
        for note in notes:
            log.warning("%s: %s", self.context.path.name, note)
        return reading

    def _missing_columns(self, reading: Reading, unmet: dict[str, str]) -> MissingColumns:
        kind, source = self.context.kind, self.source
        causes = [f'"{theirs}", which `columns` names for {ours}' for ours, theirs in unmet.items()]
        causes += [f"for {what}" for what in self._missing if what not in unmet]
        cause, names = (
            f"it has no column {'; nor '.join(causes)}.",
            ", ".join(each.name for each in source.columns[:30]),
        )
        if all(column.from_folder for column in self._used) and LOOKS_LIKE_DATA.search(names):
            # The message is stored, and must not quote data.
            header = f', or name its columns in order under [inputs.{kind}]: header = ["case_id", ...]' if kind else ""
            message = f"{cause} It has no header: its first row holds data. Export it with one{header}."
            return MissingColumns(message, replace(reading, left_out=[]), {})
        unused = [column for column in source.columns if column not in self._used]
        optional = [name for folded, name in self._requested.items() if folded not in self._supplied]
        samples = first_values(self.db, source.rows, unused)
        guessed = suggest_columns(samples, [*unmet, *self._missing], optional, self.settings)
        reading = replace(reading, left_out=list(samples) or reading.left_out)  # with the paths that could be mapped
        suggested = self.context.options.columns | guessed if guessed and kind else {}
        example = as_setting(suggested or {"ours": "theirs"})
        mapping = f", or map yours under [inputs.{kind}], such as: {example}" if kind else "."
        return MissingColumns(f"{cause} Its columns are: {names}. Add what is missing{mapping}", reading, suggested)


def text_of(column: Column | None) -> str:
    """SQL for a cell as trimmed text, NULL when empty. Data frames store the id 7 as 7.0 beside an empty cell."""
    if column is None:
        return "null::varchar"
    if column.type in FLOATS or column.type.startswith("DECIMAL"):
        return rf"nullif(regexp_replace({column.sql}::varchar, '\.0+$|^-?nan$', ''), '')"
    return f"nullif(trim({column.sql}::varchar), '')"


def nonblank_text(column: Column | None) -> str:
    return f"case when not is_blank({text_of(column)}) then {text_of(column)} end"


def number_of(column: Column | None) -> str:
    if column and NUMERIC.fullmatch(column.type):
        return f"{column.sql}::double"
    return f"read_number({text_of(column)})"


def _time_of(column: Column | None) -> str:
    if column is None:
        return "null::timestamptz"
    if column.type.startswith(("TIMESTAMP", "DATE")) and not column.type.endswith("]"):
        zoned = "TZ" in column.type or "ZONE" in column.type
        return f"try({column.sql}{'' if zoned else '::timestamp'}::timestamptz)"
    return f"read_time({text_of(column)}, getvariable('date_formats'), getvariable('zone_offsets'))"
