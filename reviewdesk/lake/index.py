"""An index from case id to the batches that store a row of it, so that a lookup opens none of the lake's files.

It is log-structured: each segment covers consecutive batches, and holds the sorted hashes of their case ids beside each
one's batch `sequence`. Small segments are merged as they are added. A segment's name ends in a hash of its batches,
so one that no longer matches the lake is rebuilt.
"""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from reviewdesk.database import Database, parquet
from reviewdesk.files import replacing
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.lake.store import Lake
from reviewdesk.scoring.cores import usable_cores

MAX_SEGMENT = 2_000_000  # entries. The limit bounds the time and memory of a merge

Entries = NDArray[np.uint64]  # (2, n): hashes, and sequences


@dataclass(frozen=True)
class Segment:
    first: int
    last: int
    size: int
    path: Path

    def holding(self, wanted: NDArray[np.uint64]) -> set[int]:
        """The sequences of its batches that contain any of these hashes. The search is quickest if they are sorted."""
        hashes, sequences = np.load(self.path, mmap_mode="r")
        positions, found = np.searchsorted(hashes, wanted), set()
        while len(positions):  # a case in several batches has adjacent entries
            same = (positions < len(hashes)) & (hashes.take(positions, mode="clip") == wanted)
            found.update(np.unique(sequences[positions[same]]).tolist())
            positions, wanted = positions[same] + 1, wanted[same]
        return found


class CaseIndex:
    """Hold the project's lock."""

    def __init__(self, db: Database, lake: Lake, folder: Path, batches: list[Batch]) -> None:
        self.db, self.lake, self.folder, self.batches = db, lake, folder, list(batches)
        self.segments: list[Segment] = []
        for path in sorted(folder.glob("*.npy"), key=lambda path: (path.name[:8], -path.stat().st_size)):
            if (segment := self._open(path)) and segment.first == self._last_indexed + 1:
                self.segments.append(segment)
            else:
                path.unlink()
        self._check_lake()
        self._index_new_batches()

    def add(self, batch: Batch) -> None:
        self.batches.append(batch)
        self._index_new_batches()

    def holding(self, rows: str, among: list[int] | None = None) -> list[int]:
        """The sequences of the batches that contain any `case_id` of this table or view.

        `among` saves time, if it is known to include them all.
        """
        segments = [
            segment
            for segment in self.segments
            if segment.size and (among is None or any(segment.first <= each <= segment.last for each in among))
        ]
        if not segments:
            return []
        wanted = np.sort(self.db.execute(f"select hash(case_id) as id from {rows}").fetchnumpy()["id"])
        with ThreadPoolExecutor(usable_cores()) as pool:
            return sorted(set().union(*pool.map(lambda segment: segment.holding(wanted), segments)))

    def rename(self, renamed: str, sequences: list[int]) -> None:
        """Follow an erasure, which changed `case_id` to `new_id` in these batches. Idempotent."""
        ids = self.db.execute(f"select hash(case_id) as old, hash(new_id) as new from {renamed} order by old")
        old, new = ids.fetchnumpy().values()
        for segment in self.segments:
            if len(old) and any(segment.first <= sequence <= segment.last for sequence in sequences):
                entries = np.load(segment.path)
                places = np.searchsorted(old, entries[0]).clip(max=len(old) - 1)
                found = np.flatnonzero(old[places] == entries[0])
                entries[0, found] = new[places[found]]
                with replacing(segment.path) as draft, draft.open("wb") as file:
                    np.save(file, entries.take(np.argsort(entries[0], kind="stable"), axis=1))

    @property
    def _last_indexed(self) -> int:
        return self.segments[-1].last if self.segments else 0

    def _check_lake(self) -> None:
        """Raise if an indexed file is missing, or was damaged since the last update, even if no lookup needs it."""
        since = max((segment.path.stat().st_mtime_ns for segment in self.segments), default=0)
        for dataset, names in batch_files(self.batches[: self._last_indexed]).items():
            self.lake.require(dataset, names)
            changed = self.lake.folder.changed_since(dataset, since)
            self.lake.files(dataset, [name for name in names if f"{name}.parquet" in changed])

    def _index_new_batches(self) -> None:
        while (first := self._last_indexed + 1) <= len(self.batches):
            last, rows = first, self.batches[first - 1].rows
            while last < len(self.batches) and (rows := rows + self.batches[last].rows) <= MAX_SEGMENT:
                last += 1
            entries, merged = self._read(self.batches[first - 1 : last]), []
            while self.segments and self.segments[-1].size <= min(2 * entries.shape[1], MAX_SEGMENT - entries.shape[1]):
                merged.append(self.segments.pop())
                first, entries = merged[-1].first, np.hstack([np.load(merged[-1].path), entries])
            if merged:
                entries = entries.take(np.argsort(entries[0], kind="stable"), axis=1)
            with replacing(path := self._path(first, last)) as draft, draft.open("wb") as file:
                np.save(file, entries)
            self.segments.append(Segment(first, last, entries.shape[1], path))
            for segment in merged:
                segment.path.unlink()

    def _read(self, batches: list[Batch]) -> Entries:
        files = [parquet(self.lake.files(dataset, names)) for dataset, names in batch_files(batches).items()]
        if not files:
            return np.empty((2, 0), np.uint64)
        rows = " union all ".join(f"select hash(case_id) as id, sequence from {source}" for source in files)
        found = self.db.execute(f"from ({rows}) order by id, sequence").fetchnumpy()
        entries = np.array([found["id"], found["sequence"].astype(np.uint64)])
        repeated = np.zeros(entries.shape[1], bool)
        repeated[1:] = (entries[:, 1:] == entries[:, :-1]).all(axis=0)
        return entries.compress(~repeated, axis=1) if repeated.any() else entries

    def _open(self, path: Path) -> Segment | None:
        try:
            first, last = map(int, path.name.split("-")[:2])
            size = np.load(path, mmap_mode="r").shape[1]
        except (ValueError, EOFError):
            return None
        return Segment(first, last, size, path) if path == self._path(first, last) else None

    def _path(self, first: int, last: int) -> Path:
        """The name depends on DuckDB's version too, since its `hash` may change."""
        sources = [duckdb.__version__, *(batch.batch + batch.stored_at for batch in self.batches[first - 1 : last])]
        digest = hashlib.sha256(" ".join(sources).encode()).hexdigest()
        return self.folder / f"{first:08d}-{last:08d}-{digest[:16]}.npy"


def batch_files(batches: Iterable[Batch]) -> dict[str, list[str]]:
    """The names of these batches' files, by dataset. A roster has no cases, and is left out."""
    names: dict[str, list[str]] = {}
    for batch in batches:
        if (dataset := BY_KIND[batch.kind]).key:
            names.setdefault(dataset.name, []).append(batch.name)
    return names
