"""The files in `reports/`: their names, and reading and editing a page that has been written."""

import mmap
import os
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

from reviewdesk.files import replacing

FOLDER = "reports"
INDEX = "index.html"
MORNINGS = "morning-[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9].html"
SCRIPT = b"<script>"  # Plotly follows, and is nearly all of a page


def morning_name(day: date) -> str:
    return f"morning-{day}.html"


def day_of(morning: str) -> date:
    return date.fromisoformat(morning.removeprefix("morning-").removesuffix(".html"))


def search(page: Path, pattern: re.Pattern[bytes]) -> list[Any]:
    """`findall` in a page, without reading its script."""
    if not page.stat().st_size:
        return []
    with page.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return pattern.findall(content, 0, max(content.find(SCRIPT), 0) or len(content))


def edit(page: Path, change: Callable[[bytes], bytes]) -> None:
    """Change what precedes a page's script, atomically. If `index.html` is a hard link to the page, it stays one."""
    markup, tag, script = page.read_bytes().partition(SCRIPT)
    if (changed := change(markup)) == markup:
        return
    index, written = page.with_name(INDEX), page.stat().st_mtime_ns
    is_index = page != index and index.exists() and index.samefile(page)
    with replacing(page) as draft:
        draft.write_bytes(changed + tag + script)
        # `report.keep` goes by when a page was written, and `publish` sends a file again if its time differs at all.
        os.utime(draft, ns=(written, written + 1000))
    if is_index:
        make_index(page)


def make_index(page: Path) -> None:
    with replacing(page.with_name(INDEX)) as draft:
        draft.hardlink_to(page)


def all_pages(folder: Path) -> list[Path]:
    """`index.html` comes last, so that editing them in order reaches it through its dated page."""
    return sorted(folder.glob("*.html"), key=lambda page: (page.name == INDEX, page.name))
