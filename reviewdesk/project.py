"""A project folder: its settings, and where things are in it."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from reviewdesk.errors import UsageError
from reviewdesk.settings import Input, Settings, load_settings

SETTINGS_FILE = "reviewdesk.toml"
INPUTS = ("receipts", "scores", "reviews", "outcomes", "roster")

log = logging.getLogger(__name__)


class Project:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        self.settings = load_settings(self.root / SETTINGS_FILE)
        self.lake = self.root / Path(self.settings.lake).expanduser()
        self.releases = self.root / "releases"
        self.work = self.root / ".reviewdesk"  # derived files, which a backup does not need

    def input(self, kind: str) -> Input:
        return getattr(self.settings.inputs, kind)

    def inbox(self, kind: str) -> Path:
        return self.root / Path(self.input(kind).path or f"inbox/{kind}").expanduser()

    def relative(self, path: str | os.PathLike[str]) -> str:
        """A path as it is stored and shown: from the project's folder if inside it, so that the folder can move."""
        return os.path.normpath(path).removeprefix(f"{self.root}{os.sep}")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the project's only writer. The operating system frees the lock if the process dies."""
        lock = FileLock(self.work / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.warning("Another reviewdesk command is writing to %s. Waiting for it.", self.root)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def init(root: Path, classes: Sequence[str] = ()) -> list[str]:
    """Write whichever of the settings file and the inbox folders are missing, and return their names."""
    made = []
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
        made.append(SETTINGS_FILE)
    project = Project(root)
    for folder in map(project.inbox, INPUTS):
        if not folder.exists():
            folder.mkdir(parents=True)
            made.append(project.relative(folder))
    return made
