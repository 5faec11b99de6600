"""Small JPEG copies of the photos that morning reports show, in `reports/photos/`.

A link to the original would not do: browsers cannot show HEIC or TIFF, an image on S3 needs credentials, and the
published copy has no originals. A copy has no metadata, and lasts only as long as a page shows it.
"""

import hashlib
import logging
import re
from collections.abc import Iterable
from pathlib import Path

from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.files import replacing
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.report import page_files
from reviewdesk.report.page_files import FOLDER, INDEX, MORNINGS
from reviewdesk.storage.s3 import at_once

LONGEST_SIDE = 1200
COPIES = f"photos/*{'[0-9a-f]' * 24}.jpg*"  # and their drafts, but no photo of the user's
SHOWN = re.compile(rb'<img src="(photos/\w+\.jpg)"')

log = logging.getLogger(__name__)


def copy_photos(project: Project, cases: Iterable[Record]) -> dict[str, str]:
    """The address of each case's copy, relative to a page, by case id. Leaves out those with no readable photo."""
    folder = project.root / FOLDER
    images = {case["case_id"]: case["image"] for case in cases if case["image"] and project.settings.report.photos}

    def copy(image: str) -> None:
        if not (path := folder / _address(image)).exists() and (content := small_jpeg(project, image, LONGEST_SIDE)):
            with replacing(path) as draft:
                draft.write_bytes(content)

    try:
        at_once(copy, set(images.values()))
    except (ReviewdeskError, OSError) as error:
        log.warning("The morning report lacks some photos: %s", error)
    return {case_id: _address(image) for case_id, image in images.items() if (folder / _address(image)).exists()}


def small_jpeg(project: Project, image: str, longest_side: int) -> bytes | None:
    """None if the image is missing or unreadable, or is on S3 while the project does not use S3."""
    from reviewdesk.desk.photo_rendering import render_photo

    try:
        content = render_photo(project.image(image), longest_side)
    except Refused:
        return None
    return content if isinstance(content, bytes) else None


def remove_unshown_photos(folder: Path) -> None:
    if copies := list(folder.glob(COPIES)):
        pages = [*folder.glob(MORNINGS), *folder.glob(INDEX)]
        shown = {folder / address.decode() for page in pages for address in page_files.search(page, SHOWN)}
        for copy in set(copies) - shown:
            copy.unlink()


def _address(image: str) -> str:
    return f"photos/{hashlib.sha256(image.encode()).hexdigest()[:24]}.jpg"
