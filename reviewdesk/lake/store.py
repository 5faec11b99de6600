"""The lake's two kinds of file: Parquet for rows, and numbered JSON records for ledgers.

Rows count only once a ledger record names them. The record is written last, so it is the commit, and a Parquet file
that a dead process left behind is written over by the next try. Writers hold the project's lock.
"""

import json
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import replacing

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 1

Record = dict[str, Any]


class Lake:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._header = root / "lake.json"
        if self._header.exists() and (version := _read(self._header)["format_version"]) > FORMAT_VERSION:
            raise ReviewdeskError(
                f"{root} has format version {version}, and this reviewdesk reads up to {FORMAT_VERSION}. "
                "Upgrade reviewdesk."
            )

    def key(self) -> str:
        """The random text that keys this lake's lots. Asking for it starts the lake, if it is new."""
        if not self._header.exists():
            _write(self._header, {"format_version": FORMAT_VERSION, "key": secrets.token_hex(16)})
        return _read(self._header)["key"]

    def records(self, ledger: str) -> list[Record]:
        """A ledger's records, oldest first."""
        return [_read(path) for path in self._record_files(ledger)]

    def latest(self, ledger: str) -> Record | None:
        paths = self._record_files(ledger)
        return _read(paths[-1]) if paths else None

    def append(self, ledger: str, record: Record) -> None:
        self.key()
        number = len(self._record_files(ledger)) + 1
        _write(self.root / "ledgers" / ledger / f"{number:08d}.json", record)

    def path(self, dataset: str, name: str) -> Path:
        return self.root / dataset / f"{name}.parquet"

    def files(self, dataset: str, names: Iterable[str]) -> list[Path]:
        """The paths of committed files, all of which must be there."""
        paths = [self.path(dataset, name) for name in names]
        for path in paths:
            if not path.is_file():
                raise ReviewdeskError(f"{path} is missing from the lake. Restore it from a backup.")
        return paths

    def write(self, dataset: str, name: str, schema: "pa.Schema", parts: Iterable["pa.Table"]) -> None:
        """Write one Parquet file, a part at a time. If `parts` raises, no file is left."""
        import pyarrow.parquet as pq

        options = {"dictionary_pagesize_limit": 1 << 14}  # gives up early on ids and scores, which never repeat
        with replacing(self.path(dataset, name)) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
            for part in parts:
                writer.write_table(part.select(schema.names).cast(schema))

    def _record_files(self, ledger: str) -> list[Path]:
        folder = self.root / "ledgers" / ledger
        names = sorted(path.name for path in folder.glob("[0-9]*.json"))
        for number, name in enumerate(names, 1):
            if name != f"{number:08d}.json":
                raise ReviewdeskError(
                    f"{folder} holds {name} where {number:08d}.json should be. Restore that folder from a backup."
                )
        return [folder / name for name in names]


def _read(path: Path) -> Record:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise ReviewdeskError(f"{path} is damaged. Restore it from a backup.") from None


def _write(path: Path, record: Record) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(record, indent=1, default=str), "utf-8")
