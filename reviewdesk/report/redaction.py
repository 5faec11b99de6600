"""Find the cases that the pages in `reports/` show, and cut them out: their ids, image paths and photos."""

import re
from collections.abc import Collection
from functools import partial
from html import unescape
from pathlib import Path

from reviewdesk.files import remove_drafts
from reviewdesk.project import Project
from reviewdesk.report import navigation, page_files
from reviewdesk.report.page_files import FOLDER
from reviewdesk.report.photo_copies import remove_unshown_photos

# Each pattern matches all that a page shows of a case in one place, and captures its escaped id.
MARKED = re.compile(rb"<!--case ([^<>]*)-->.*?<!--/case-->", re.DOTALL)  # the macro `one_case`
IN_NOTE = re.compile(rb"(?:case|such as) &#34;([^<>]*?)&#34;(?=[.:])")  # an occlusion test's notes
# Pages written for format 1 have no marks and no links: a row of mistakes, a mistake's photo, and a case's maps.
UNMARKED = (
    re.compile(rb'<tr><td class="text">(?:<a [^>]*>)?([^<]*)(?:</a>)?</td>(?:<td>[^<]*</td>)?<td class="text">.*</tr>'),
    re.compile(rb"<figure>\s*(?:<img [^>]*>)?\s*<figcaption><b>([^<]*)</b><br>.*?</figure>", re.DOTALL),
    re.compile(rb'<section class="case"[^>]*>\s*<h3>([^<]*) <span.*?</section>', re.DOTALL),
)


def cases_shown(project: Project) -> set[str]:
    """The id of every case on a page. Old pages may add a few names that are no case's."""
    return {case_id for page in page_files.all_pages(project.root / FOLDER) for case_id in _cases_on(page)}


def remove_cases(project: Project, case_ids: Collection[str]) -> None:
    """Hold the project's lock. If it is interrupted, calling it again finishes the work."""

    def cut(mention: re.Match[bytes]) -> bytes:
        if _decoded(mention[1]) not in case_ids:
            return mention[0]
        return b"an erased case" if mention.re is IN_NOTE else b""

    remove_drafts(project.root / FOLDER)
    for page in page_files.all_pages(project.root / FOLDER):
        if any(case_id in case_ids for case_id in _cases_on(page)):
            for pattern in _patterns(page):
                page_files.edit(page, partial(pattern.sub, cut))
    remove_unshown_photos(project.root / FOLDER)


def _cases_on(page: Path) -> set[str]:
    return {_decoded(found) for pattern in _patterns(page) for found in page_files.search(page, pattern)}


def _decoded(case_id: bytes) -> str:
    return unescape(case_id.decode(errors="replace"))  # a page of the user's may be in another encoding


def _patterns(page: Path) -> tuple[re.Pattern[bytes], ...]:
    return (MARKED, IN_NOTE) if page_files.search(page, navigation.ROW) else (*UNMARKED, IN_NOTE)
