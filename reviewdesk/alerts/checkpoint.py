"""Resume the control charts from a saved day, so that a night's cost does not grow with the project's age.

A day's judgement depends only on the days up to it. So a checkpoint stays valid while the counts before it are
unchanged, which a hash of them shows. Otherwise every day is judged again, with the same result.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.stats.cusum import Comparison, ControlChart

RESTATED_DAYS = 14  # the latest days, which late cases often change, stay after the checkpoint
INTERVAL_DAYS = 16  # it moves on this often

Arrays = dict[str, np.ndarray]


class Checkpoint:
    """The charts' results before day `start` and their state on it, as loaded, and the same for day `end`, to save."""

    def __init__(self, history: DailyCounts, path: Path | None = None, salt: str = "") -> None:
        """`salt` stands for all else that the results depend on, such as settings and code."""
        self.history, self.salt, self.path = history, salt, path
        self.start, self.end = 0, max(len(history) - RESTATED_DAYS, 0) // INTERVAL_DAYS * INTERVAL_DAYS
        self.loaded: Arrays = {}
        self.to_save: Arrays = {}
        if path:
            with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as file:
                if (start := int(file["days"])) <= self.end and file["key"] == self._key(start):
                    self.loaded, self.start = dict(file), start

    def save(self, path: Path) -> None:
        if self.to_save:
            np.savez(path, allow_pickle=False, days=self.end, key=self._key(self.end), **self.to_save)
        elif self.path and self.loaded:
            path.hardlink_to(self.path)

    def _key(self, days: int) -> str:
        digest = hashlib.sha256(self.salt.encode())
        for value in self.history.before(days):
            digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
        return digest.hexdigest()


class DayLoop:
    """Iterates over the days that a chart must still judge, and collects its results for all days.

    Whatever else the loop carries from one day to the next must be in `state`.
    """

    def __init__(self, checkpoint: Checkpoint, name: str, chart: ControlChart, state: Arrays) -> None:
        self.checkpoint, self.name, self.chart, self.state = checkpoint, name, chart, state
        vars(chart).update(self._loaded("chart"))
        state.update(self._loaded("state"))
        self._earlier = list(self._loaded("results").values())
        self._rows: list[tuple[np.ndarray, ...]] = []

    def __iter__(self) -> Iterator[int]:
        checkpoint = self.checkpoint
        for index in range(checkpoint.start, len(checkpoint.history)):
            if index == checkpoint.end > checkpoint.start:
                chart = {name: value for name, value in vars(self.chart).items() if isinstance(value, np.ndarray)}
                results = {str(place): column for place, column in enumerate(self._columns())}
                for part, arrays in {"chart": chart, "state": self.state, "results": results}.items():
                    checkpoint.to_save |= {f"{self.name}.{part}.{name}": each.copy() for name, each in arrays.items()}
            yield index

    def record(self, today: Comparison, *results: np.ndarray) -> None:
        self._rows.append((*today, *results))

    def record_no_data(self, *results: np.ndarray) -> None:
        """For a day that is not judged, which is never the first."""
        last = self._rows[-1] if self._rows else [column[-1] for column in self._earlier]
        self.record(Comparison(*last[: len(Comparison._fields)]).without_data(), *results)

    def results(self) -> tuple[Comparison, list[np.ndarray]]:
        """What was recorded, with the day as the first axis."""
        columns = self._columns()
        return Comparison(*columns[: len(Comparison._fields)]), columns[len(Comparison._fields) :]

    def _columns(self) -> list[np.ndarray]:
        columns = [np.array(column) for column in zip(*self._rows, strict=True)]
        return (
            [np.concatenate(parts) for parts in zip(self._earlier, columns, strict=True)] if self._earlier else columns
        )

    def _loaded(self, part: str) -> Arrays:
        prefix = f"{self.name}.{part}."
        return {
            key.removeprefix(prefix): each for key, each in self.checkpoint.loaded.items() if key.startswith(prefix)
        }
