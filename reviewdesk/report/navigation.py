"""The row of links at the top of every page. It lists only pages that exist, so it is updated as they come and go."""

import re
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatch
from operator import methodcaller

from markupsafe import Markup

from reviewdesk.project import Project
from reviewdesk.report import filters, page_files
from reviewdesk.report.page_files import FOLDER, INDEX, MORNINGS, day_of

ROW = re.compile(rb'(<nav aria-label="Pages" data-day="(.*?)" data-release="(.*?)">.*?</nav>)')


class Links:
    """The links between the pages that a project has now."""

    def __init__(self, project: Project) -> None:
        self._desk = project.settings.desk.url
        self._names = {page.name for page in page_files.all_pages(project.root / FOLDER)}
        self._mornings = {day_of(name): name for name in self._names if fnmatch(name, MORNINGS)}

    def row(self, page: str, day: date | None = None, release: str | None = None) -> Markup:
        """For the page of that name, which is about a day, a release, or both."""
        link = Markup('<a href="{}">{}</a>')
        links = Markup(" ").join(link.format(to, text) for to, text in self._links(day, release) if day or to != page)
        row = Markup('<nav aria-label="Pages" data-day="{}" data-release="{}">{}</nav>')
        return row.format(day or "", release or "", links)

    def _links(self, day: date | None, release: str | None) -> Iterator[tuple[str, str]]:
        if previous := max((other for other in self._mornings if day and other < day), default=None):
            yield self._mornings[previous], f"← {filters.day(previous)}"
        if following := min((other for other in self._mornings if day and other > day), default=None):
            yield self._mornings[following], f"{filters.day(following)} →"
        if day or INDEX in self._names:
            yield INDEX, "Latest morning"
        if (report := f"release-{release}.html") in self._names:
            yield report, "Release"
        if tests := [name for name in self._names if name.startswith(f"explain-{release}-")]:
            yield max(tests, key=lambda name: (len(name), name)), "Occlusion test"
        yield self._desk, "Review desk"


def update_links(project: Project) -> None:
    """Rewrite the pages whose links are out of date. Hold the project's lock."""
    links = Links(project)
    for page in page_files.all_pages(project.root / FOLDER):
        for old, day, release in page_files.search(page, ROW):
            new = links.row(page.name, date.fromisoformat(day.decode()) if day else None, release.decode()).encode()
            if new != old:
                page_files.edit(page, methodcaller("replace", old, new))
