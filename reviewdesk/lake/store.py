"""The lake's two kinds of file: Parquet for rows, and numbered JSON records in append-only ledgers.

A Parquet file is committed by the ledger record that names it, which is written last. An uncommitted one is never
read, and a retry may overwrite it. Writers hold the project's lock. Only an erasure overwrites a committed file.

Every hundred records of a ledger are also compacted into a pack, which is read in their place. The records are not
removed, so neither a reader nor a crash can see a partly compacted ledger.
"""

import json
import secrets
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake.checksum import PLACEHOLDER, add_checksum, is_intact
from reviewdesk.storage.folder import Folder

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 2
HEADER = "lake.json"
PACK = 100
RESTORE = "Restore it from a backup."

Record = dict[str, Any]
T = TypeVar("T")


class Lake:
    def __init__(self, place: Path | Folder) -> None:
        self.folder = Folder(place) if isinstance(place, Path) else place
        self.root = self.folder.root
        self._verified_paths: set[Path] = set()
        self._header = self._read_header() if self.exists() else None

    def exists(self) -> bool:
        return HEADER in self.folder.names("")

    def key(self) -> str:
        """The secret key of the hashes that sample audits. Hold the project's lock, since this may write the header."""
        return self._prepare_to_write()["key"]

    def records(self, ledger: str) -> list[Record]:
        """A ledger's records, oldest first."""
        return [record for content, is_pack in self._contents(ledger) for record in _parse(content, is_pack)]

    def objects(self, ledger: str, make: Callable[[Record], T]) -> list[T]:
        """The same as immutable objects, which are cached by their files' content."""
        return [each for content, is_pack in self._contents(ledger) for each in _make(content, is_pack, make)]

    def latest(self, ledger: str) -> Record | None:
        count, _ = self._list_ledger(ledger)
        return self._unpacked(ledger, count, count)[0] if count else None

    def append(self, ledger: str, record: Record) -> None:
        self._prepare_to_write()
        count, packs = self._list_ledger(ledger)
        for last in range(PACK, count + 1, PACK):
            if _json_name(last) not in packs:
                self._pack(ledger, last)
        self._write(f"ledgers/{ledger}/{_json_name(count + 1)}", record)

    def replace(self, ledger: str, records: dict[int, Record]) -> None:
        """Overwrite records by number, and then their packs, so that `records` shows no change that is incomplete."""
        for number, record in records.items():
            self._write(f"ledgers/{ledger}/{_json_name(number)}", record, overwrite=True)
        for last in sorted({number + -number % PACK for number in records}):
            if _json_name(last) in self._list_ledger(ledger)[1]:
                self._pack(ledger, last, overwrite=True)

    def names(self, dataset: str) -> set[str]:
        """The names of a dataset's files, committed or not."""
        files = self.folder.names(dataset)
        return {name.removesuffix(".parquet") for name in files if name.endswith(".parquet") and name[0] != "."}

    def require(self, dataset: str, names: Iterable[str]) -> list[str]:
        """The file names of committed files. Raise if one is missing, but read none."""
        wanted = [f"{name}.parquet" for name in names]
        if wanted and (missing := set(wanted) - self.folder.names(dataset)):
            raise ReviewdeskError(f"{self.folder}/{dataset}/{min(missing)} is missing from the lake. {RESTORE}")
        return wanted

    def files(self, dataset: str, names: Iterable[str]) -> list[Path]:
        """Local paths of committed files. Raise if one is missing or fails its checksum."""
        return self._verified(dataset, self.require(dataset, names))

    def write(self, dataset: str, name: str, schema: "pa.Schema", parts: Iterable["pa.Table"]) -> None:
        """Write one Parquet file, a part at a time. If `parts` raises, no file is left."""
        from reviewdesk.lake.parquet import parquet_writer

        self._prepare_to_write()
        with self.folder.writing(f"{dataset}/{name}.parquet", overwrite=True) as draft:
            with parquet_writer(draft, schema) as writer:
                for part in parts:
                    writer.write_table(part.select(schema.names).cast(schema))
                writer.add_key_value_metadata({"checksum": PLACEHOLDER})
            add_checksum(draft, f"{name}.parquet")

    def _prepare_to_write(self) -> Record:
        """Create the header or raise its format version, so that an older reviewdesk refuses the lake from now on."""
        if self._header is None or self._header["format_version"] < FORMAT_VERSION:
            old = self._read_header() if self.exists() else None
            if old is None and self.folder.names("ledgers/batches"):
                raise ReviewdeskError(f"{self.folder}/{HEADER} is missing from the lake. {RESTORE}")
            header = {"format_version": FORMAT_VERSION, "key": old["key"] if old else secrets.token_hex(16)}
            if header != old:
                with self.folder.writing(HEADER, overwrite=old is not None) as draft:
                    draft.write_text(json.dumps(header))
            self._header = header
        return self._header

    def _read_header(self) -> Record:
        """The header has no checksum, since every version of reviewdesk must be able to read it."""
        try:
            header = json.loads(self.folder.fetch("", [HEADER])[0].read_bytes())
            if (version := header["format_version"]) <= FORMAT_VERSION:
                return {"format_version": version, "key": header["key"]}
        except (ValueError, KeyError, TypeError):
            raise self._damaged(HEADER) from None
        raise ReviewdeskError(
            f"{self.folder} has format version {version}, and this reviewdesk reads up to {FORMAT_VERSION}. "
            "Upgrade reviewdesk."
        )

    def _list_ledger(self, ledger: str) -> tuple[int, set[str]]:
        """A ledger's record count and its packs' names. A pack is named after its last record. Raise on a gap."""
        packs, names = (
            {name for name in self.folder.names(f"{kind}/{ledger}") if name[0].isdigit() and name.endswith(".json")}
            for kind in ("packs", "ledgers")
        )
        expected = set(map(_json_name, range(1, len(names) + 1)))
        if names != expected or not packs <= names:
            place = f"{self.folder}/ledgers/{ledger}"
            if strays := [name for name in names if len(name) != len(_json_name(1))]:
                raise ReviewdeskError(f"{place}/{min(strays)} is not one of the lake's records. Move it elsewhere.")
            first = min(expected - names, default=_json_name(len(names) + 1))
            raise ReviewdeskError(f"{place}/{first} is missing from the lake. {RESTORE}")
        return len(names), packs

    def _contents(self, ledger: str) -> Iterator[tuple[bytes, bool]]:
        """Of the fewest files that hold a ledger, in order, each with whether it is a pack."""
        count, packs = self._list_ledger(ledger)
        for last in range(PACK, count + PACK, PACK):
            if is_pack := _json_name(last) in packs:
                paths = self._verified(f"packs/{ledger}", [_json_name(last)])
            else:
                paths = self._record_files(ledger, last - PACK + 1, min(last, count))
            yield from ((path.read_bytes(), is_pack) for path in paths)

    def _pack(self, ledger: str, last: int, overwrite: bool = False) -> None:
        records = self._unpacked(ledger, last - PACK + 1, last)
        self._write(f"packs/{ledger}/{_json_name(last)}", {"records": records}, indent=None, overwrite=overwrite)

    def _unpacked(self, ledger: str, first: int, last: int) -> list[Record]:
        return [_parse(path.read_bytes(), False)[0] for path in self._record_files(ledger, first, last)]

    def _record_files(self, ledger: str, first: int, last: int) -> list[Path]:
        return self._verified(f"ledgers/{ledger}", [_json_name(number) for number in range(first, last + 1)])

    def _write(self, name: str, record: Record, indent: int | None = 1, overwrite: bool = False) -> None:
        with self.folder.writing(name, overwrite) as draft:
            draft.write_text(json.dumps(record | {"checksum": PLACEHOLDER}, indent=indent, default=str), "utf-8")
            add_checksum(draft, Path(name).name)

    def _verified(self, folder: str, names: list[str]) -> list[Path]:
        paths = self.folder.fetch(folder, names)
        for path in paths:
            if path not in self._verified_paths and not is_intact(path):
                self.folder.invalidate(path)
                raise self._damaged(path.relative_to(self.root).as_posix())
            self._verified_paths.add(path)
        return paths

    def _damaged(self, name: str) -> ReviewdeskError:
        way_out = "Delete it: it will be made again." if name.startswith("packs/") else RESTORE
        return ReviewdeskError(f"{self.folder}/{name} is damaged. {way_out}")


def unique_name(number: int) -> str:
    """A name for the Parquet file of a ledger's nth record. Writers that race for that record get different names."""
    return f"{number:08d}-{uuid.uuid4().hex[:8]}"


def _parse(content: bytes, is_pack: bool) -> list[Record]:
    found = json.loads(content)
    del found["checksum"]
    return found["records"] if is_pack else [found]


@lru_cache(maxsize=1000)
def _make(content: bytes, is_pack: bool, make: Callable[[Record], T]) -> list[T]:
    return list(map(make, _parse(content, is_pack)))


@cache
def _json_name(number: int) -> str:
    return f"{number:08d}.json"
