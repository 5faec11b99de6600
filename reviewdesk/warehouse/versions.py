"""The published warehouse and the versions before it.

`warehouse.duckdb` is a symlink to the newest version's file, and publishing replaces it atomically. An analyst with the
old file open keeps a consistent warehouse. Each version also has a private copy, the twin, which adds the sums. The
next run reads only the twin, so an analyst's locks and writes cannot affect it.

    .reviewdesk/versions/<n>/   warehouse.duckdb, twin.duckdb, manifest.json
    .reviewdesk/cases/<n>/      Parquet files of the days of `cases` that version n rebuilt
"""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from reviewdesk.files import replacing, sync

LINK = "warehouse.duckdb"
WORK = ".reviewdesk"
VERSIONS_KEPT = 3


@dataclass(frozen=True)
class BuildRecord:
    """What a version was built from."""

    logic: str  # hash of the code and settings that shape past days; if it changes, every day is rebuilt
    inputs: str  # hash of the other inputs; if it and `batches` are unchanged, there is nothing to publish
    batches: dict[str, list[str]]  # each batch's status and when it was stored
    case_files: dict[str, list[str]]  # by day, relative to the project's folder
    run: int  # the run that built it
    erasures: int = 0  # how many the lake had finished
    holds: list[list[str | None]] = field(default_factory=list)  # when each was placed, and lifted


@dataclass(frozen=True)
class Version:
    root: Path
    number: int

    @classmethod
    def published(cls, root: Path) -> "Version | None":
        link = root / LINK
        name = link.readlink().parent.name if link.is_symlink() else ""
        return cls(root, int(name)) if name.isdigit() else None

    @classmethod
    def draft(cls, root: Path) -> "Version":
        """A new, empty version. Its number was never published, so no analyst can have its file open."""
        published = cls.published(root)
        last = published.number if published else max((version.number for version in _all(root)), default=0)
        for abandoned in _all(root):
            if abandoned.number > last:  # by a run that died
                abandoned.discard()
        version = cls(root, last + 1)
        shutil.rmtree(version.cases, ignore_errors=True)
        version.folder.mkdir(parents=True)
        version.cases.mkdir(parents=True)
        return version

    @classmethod
    def kept(cls, root: Path) -> "list[Version]":
        return [version for version in _all(root) if version.manifest()][-VERSIONS_KEPT:]

    @classmethod
    def remove_before_erasure(cls, root: Path, erasures: int) -> None:
        """Delete every version, the published one too, unless it was built after this many erasures."""
        published = cls.published(root)
        if published and (manifest := published.manifest()) and manifest.erasures == erasures:
            for version in _all(root):
                if version.number > published.number:  # the draft of a run that died
                    version.discard()
            published._remove_old()
            return
        (root / LINK).unlink(missing_ok=True)
        for folder in (root / WORK / "versions", root / WORK / "cases"):
            if folder.exists():
                shutil.rmtree(folder)

    @property
    def folder(self) -> Path:
        return self.root / WORK / "versions" / str(self.number)

    @property
    def cases(self) -> Path:
        return self.root / WORK / "cases" / str(self.number)

    @property
    def file(self) -> Path:
        return self.folder / LINK

    @property
    def twin(self) -> Path:
        return self.folder / "twin.duckdb"

    def manifest(self) -> BuildRecord | None:
        """None if any of the version's files is missing. They are derived, so losing one costs only a rebuild."""
        if (manifest := self._read_manifest()) is None:
            return None
        files = [f"{self.root}/{file}" for files in manifest.case_files.values() for file in files]
        return manifest if all(map(os.path.exists, [str(self.twin), str(self.file), *files])) else None

    def publish(self, manifest: BuildRecord) -> None:
        """Sync this version's files to disk, and point the link at it."""
        (self.folder / "manifest.json").write_text(json.dumps(vars(manifest)))
        for path in [*self.cases.rglob("*"), self.cases, *self.folder.iterdir(), self.folder, self.folder.parent]:
            sync(path)
        sync(self.cases.parent)
        with replacing(self.root / LINK) as draft:
            draft.symlink_to(self.file.relative_to(self.root))
        self._remove_old()

    def discard(self) -> None:
        shutil.rmtree(self.cases, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read_manifest(self) -> BuildRecord | None:
        try:
            return BuildRecord(**json.loads((self.folder / "manifest.json").read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _remove_old(self) -> None:
        """Keep the newest versions, but none from before this one's last erasure."""
        manifests = {version: manifest for version in _all(self.root) if (manifest := version._read_manifest())}
        kept = [each for each in manifests if manifests[each].erasures == manifests[self].erasures][-VERSIONS_KEPT:]
        for version in set(_all(self.root)) - set(kept):
            shutil.rmtree(version.folder, ignore_errors=True)
        files = {file for version in kept for files in manifests[version].case_files.values() for file in files}
        used = {tuple(file.split("/")[-3:-1]) for file in files}  # (version, day folder)
        numbers = {number for number, _ in used}
        for folder in self.cases.parent.iterdir():
            days = os.listdir(folder) if folder.name in numbers else [""]  # noqa: PTH208 - thousands of Paths are slow
            for day in days:
                if (folder.name, day) not in used:
                    shutil.rmtree(folder / day, ignore_errors=True)


def _all(root: Path) -> list[Version]:
    names = [folder.name for folder in (root / WORK / "versions").glob("*")]
    return [Version(root, number) for number in sorted(int(name) for name in names if name.isdigit())]
