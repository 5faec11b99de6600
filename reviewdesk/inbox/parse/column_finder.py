"""Match a file's columns to ours, and say what was found, left out or missing."""

import difflib
import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace

from reviewdesk.database import Database
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.suggestions import as_setting, first_values, suggest_columns
from reviewdesk.inbox.readers.source import Column, Source
from reviewdesk.names import fold
from reviewdesk.sheets import is_own_sheet

IDS = {fold("case_id"), fold("receipt_id")}
LOOKS_LIKE_DATA = re.compile(r"\b\d{4}|\d[-/.:]\d\d|@")  # a time, a long number or an email address

log = logging.getLogger(__name__)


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


class ColumnFinder:
    def __init__(self, db: Database, source: Source, context: Context) -> None:
        self.db, self.source, self.context, self.settings = db, source, context, context.project.settings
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

    def check_columns(self) -> Reading:
        """Call it once every column has been asked for. It raises if a required one is missing."""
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
