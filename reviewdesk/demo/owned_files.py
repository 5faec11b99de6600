"""Create the demo's folder and write its files. An earlier demo is replaced only if it holds nothing of the user's."""

import csv
import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from reviewdesk.errors import UsageError
from reviewdesk.files import sha256
from reviewdesk.lake import Lake
from reviewdesk.project import SETTINGS_FILE, Project, init
from reviewdesk.settings import Settings
from reviewdesk.settings.loading import PREFIX

MARKER = ".reviewdesk-demo"  # holds the hash of the settings that the demo wrote
LABELLED = "demo-labelled.csv"
GENERATED = (MARKER, LABELLED, "images/demo-*.jpg", "inbox/*/demo-*.csv", "desk/*/*Z.jsonl")
DERIVED = (
    "lake/*",
    "releases/*",
    "reports/*",
    ".reviewdesk/*",
    "desk/desk.sqlite*",
    "desk/.serving",
    "warehouse.duckdb*",
    "model.pt2",
    "*.tmp",
    "*.DS_Store",
)

Row = Mapping[str, Any]


def check(root: Path) -> None:
    """Raise unless the demo can use this folder without touching the user's files or services."""
    for name in os.environ:
        # Such a setting could point the demo at a real lake, inbox or pager.
        if name.upper().startswith(PREFIX) and name[len(PREFIX) :].lower().split("__")[0] in Settings.model_fields:
            raise UsageError(f"{name} would override the demo's own settings. Unset it, and run the demo again.")
    if not root.exists() or not any(root.iterdir()):
        return
    if not (root / MARKER).is_file():
        raise UsageError(f"{root} is not empty, and is not an earlier demo. Name a new folder: reviewdesk demo DIR")
    if foreign := _users_files(root):
        raise UsageError(
            f"{root} is an earlier demo, but {foreign[0]} is yours, and a new demo would remove it. "
            "Name another folder, or delete this one yourself."
        )


def _users_files(root: Path) -> list[str]:
    """Files that the demo did not write, including any whose rows were loaded into its lake."""

    def matches(name: str, patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    names = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_symlink() or not path.is_dir()}
    if SETTINGS_FILE in names and sha256(root / SETTINGS_FILE) != (root / MARKER).read_text():
        return [f"an edit to {SETTINGS_FILE}"]
    lake = Lake(root / "lake")
    loaded = {record["file"] for ledger in ("batches", "splits") for record in lake.records(ledger)}
    return [
        *sorted(name for name in names if not matches(name, (SETTINGS_FILE, *GENERATED, *DERIVED))),
        *sorted(f"the data from {name}" for name in loaded if not matches(name, GENERATED)),
    ]


def start(root: Path, max_risk: float = 0.02) -> Project:
    """An empty project with the demo's settings, in place of any earlier demo."""
    check(root)
    root.mkdir(parents=True, exist_ok=True)
    (root / MARKER).touch()
    for path in root.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != MARKER:
            path.unlink()
    settings = Path(__file__).with_name(SETTINGS_FILE).read_bytes()
    settings = settings.replace(b"max_risk = 0.02", f"max_risk = {max_risk}".encode())
    (root / MARKER).write_text(hashlib.sha256(settings).hexdigest())
    (root / SETTINGS_FILE).write_bytes(settings)
    init(root)
    return Project(root)


def deliver(project: Project, kind: str, name: object, rows: Sequence[Row]) -> None:
    """Put a file in the inbox, as an upstream system would."""
    if rows:
        write_csv(project.root / "inbox" / kind / f"demo-{name}.csv", rows)


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
