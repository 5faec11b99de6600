"""A project folder: its settings, its paths and its write lock."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from reviewdesk.errors import Refused, ReviewdeskError, UsageError
from reviewdesk.files import read_cache, remove_drafts, replacing, write_cache
from reviewdesk.settings import Input, Settings, load_settings
from reviewdesk.storage.faults import naming_disk_faults
from reviewdesk.storage.local_path import LocalPath
from reviewdesk.storage.mirror import Mirror
from reviewdesk.storage.s3 import SCHEME, S3Path

SETTINGS_FILE = "reviewdesk.toml"
RELEASE_FILE = "release.json"  # written last, so it marks a release's folder as complete
APPLIED_ERASURES = "erasures.json"
INPUTS = ("receipts", "scores", "reviews", "outcomes", "roster")
CASE_INPUTS = INPUTS[:2]

log = logging.getLogger(__name__)


class Project:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        self.settings = settings = load_settings(self.root / SETTINGS_FILE)
        self.work = self.root / ".reviewdesk"  # derived files, which a backup does not need
        self.index = self.work / "index"
        self.erasing = self.work / "erasing"  # exists from just before an erasure's commit until it is finished
        self.desk = self.root / "desk"  # the review page's links and answers
        self.lake = self._storage(settings.lake)
        on_s3 = isinstance(self.lake, Mirror)
        self._releases = self._storage(settings.releases or (f"{settings.lake}/releases" if on_s3 else "releases"))
        self.publish = self._publishing_place(settings.publish) if settings.publish else None
        self._erasures_when_opened = self.erasures_applied()

    @cached_property
    def releases(self) -> Path:
        """The folder of releases. For S3 it is a local cache, and `lock` uploads any release added to it."""
        if isinstance(self._releases, Path):
            return self._releases
        self._releases.pull(RELEASE_FILE)
        return self._releases.root

    def store_releases(self) -> None:
        if isinstance(self._releases, Mirror):
            self._releases.push(RELEASE_FILE)

    def replace_release_file(self, name: str, text: str) -> None:
        """For an erasure alone. Hold the lock."""
        place = self._releases
        with replacing(place / name) if isinstance(place, Path) else place.writing(name, overwrite=True) as draft:
            draft.write_text(text, "utf-8")

    def erasures_applied(self) -> int:
        """How many of the lake's erasures the files in this folder have followed."""
        return read_cache(self.work / APPLIED_ERASURES).get("applied", 0)

    def mark_erasures_applied(self, count: int) -> None:
        write_cache(self.work / APPLIED_ERASURES, {"applied": count})

    def refuse_if_erased_meanwhile(self) -> None:
        """For a command that read cases before it took the lock, and would now store their ids again."""
        if self.erasures_applied() != self._erasures_when_opened:
            raise ReviewdeskError("Cases were erased while this command ran, so its result is not stored. Repeat it.")

    def is_locked(self) -> bool:
        """Whether a command in this folder holds the lock at this moment."""
        with suppress(Timeout), FileLock(self.work / "lock", timeout=0):
            return False
        return True

    def input(self, kind: str) -> Input:
        return getattr(self.settings.inputs, kind)

    def inbox(self, kind: str) -> Path | S3Path:
        return self._resolve(self.input(kind).path or f"inbox/{kind}")

    def locate(self, path: str, folder: Path | S3Path | None = None) -> Path | S3Path:
        """Resolve a path or an s3:// address. A relative path starts from `folder`, by default the project's."""
        if path.startswith(SCHEME):
            return self._s3_path(path)
        return Path(path) if path.startswith("/") else (folder or self.root) / path

    def image(self, path: str) -> Path | S3Path:
        """Resolve a stored image path. S3 must be configured, so that input data alone cannot cause a request."""
        place = self.locate(path)
        if isinstance(place, S3Path) and not self.settings.uses_s3:
            raise Refused(f"the image {path} is on S3. Set `region` or `endpoint` under [s3] in {SETTINGS_FILE}.")
        return place

    def relative(self, path: str | os.PathLike[str] | S3Path) -> str:
        """A path as it is stored and shown: relative to the project if inside it, so that the project can move."""
        if isinstance(path, S3Path):
            return path.url
        return os.path.normpath(path).removeprefix(f"{self.root}{os.sep}").encode(errors="backslashreplace").decode()

    def own_place(self, path: Path) -> Path | None:
        """The folder or file that holds this resolved path, if it is one that reviewdesk reads or writes."""
        places = [self.work, self.desk, self.lake, self._releases, *map(self.inbox, INPUTS)]
        places += [self.root / name for name in (SETTINGS_FILE, "warehouse.duckdb", "inbox", "reports")]
        return next((own for own in places if isinstance(own, Path) and path.is_relative_to(own.resolve())), None)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the write lock of the project and of its lake, which other project folders may share.

        An unfinished erasure is finished first, so that no writer can meet half of one.
        """
        from reviewdesk.erasure.finishing import finish_erasure

        with naming_disk_faults(self.root), ExitStack() as held:
            held.enter_context(_file_lock(self.work / "lock", self.root))
            if isinstance(self.lake, Mirror):
                held.enter_context(self.lake.held())
            elif not self.lake.resolve().is_relative_to(self.root):
                held.enter_context(_file_lock(self.lake / ".lock", self.lake))
            for folder in (self.lake if isinstance(self.lake, Path) else self.lake.root, self.index):
                remove_drafts(folder)
            vars(self).pop("releases", None)  # drop the cached property: the last writer may have added one
            self.store_releases()  # any that a failed command did not upload
            finish_erasure(self)
            yield
            self.store_releases()

    def confirm_lock(self) -> None:
        """Raise if the lease of a lake on S3 has been lost."""
        if isinstance(self.lake, Mirror):
            self.lake.confirm()

    def _resolve(self, setting: str) -> Path | S3Path:
        return self.locate(os.path.expanduser(setting))  # noqa: PTH111 - Path would turn s3:// into s3:/

    def _storage(self, setting: str) -> Path | Mirror:
        place = self._resolve(setting)
        return place if isinstance(place, Path) else Mirror(place, self.work)

    def _publishing_place(self, setting: str) -> LocalPath | S3Path:
        if isinstance(place := self._resolve(setting), S3Path):
            return place
        folder = place.resolve()
        if self.own_place(folder) or self.root.is_relative_to(folder) or (folder / SETTINGS_FILE).exists():
            raise UsageError(
                f'{SETTINGS_FILE}: publish = "{setting}" would mix the copy with a project\'s own files. '
                'Give it a folder of its own, such as "published".'
            )
        return LocalPath(folder)

    def _s3_path(self, url: str) -> S3Path:
        return S3Path(url, self.settings.s3.endpoint, self.settings.s3.region)


@contextmanager
def _file_lock(path: Path, guarded: Path) -> Iterator[None]:
    """Hold a lock file, waiting for it if necessary. The operating system releases it if the process dies."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning("Another reviewdesk command is writing to %s. Waiting for it.", guarded)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def init(root: Path, classes: Sequence[str] = ()) -> list[str]:
    """Create whichever of the settings file and the inbox folders are missing, and return their names."""
    created = []
    if not (root / SETTINGS_FILE).exists():
        text = files("reviewdesk.settings").joinpath("template.toml").read_text("utf-8")
        if classes:
            try:
                Settings.model_validate({"classes": classes})
            except ValidationError:
                raise UsageError("--classes needs 2 to 1,000 different names, such as --classes good,bad.") from None
            text = text.replace('["readable", "blurred", "cut_off"]', json.dumps(list(classes), ensure_ascii=False))
        root.mkdir(parents=True, exist_ok=True)
        (root / SETTINGS_FILE).write_text(text, "utf-8")
        created.append(SETTINGS_FILE)
    project = Project(root)
    for folder in map(project.inbox, INPUTS):
        if isinstance(folder, Path) and not folder.exists():
            folder.mkdir(parents=True)
            created.append(project.relative(folder))
    return created
