"""The desk's queues as sheets, which go back into the inbox once they are filled in."""

import hashlib
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from reviewdesk.desk.handover import unpublished_answers
from reviewdesk.desk.open_cases import OpenCases, Row, SheetCase, further_review_chance
from reviewdesk.desk.state import open_state, state_file
from reviewdesk.names import CANNOT_JUDGE
from reviewdesk.project import Project
from reviewdesk.sheets import ADJUDICATION_HEADER, ANCHORING_HEADER, WORKLIST_HEADER
from reviewdesk.warehouse.versions import Version

Sheet = tuple[list[str], list[list[Any]]]  # the header and the rows

log = logging.getLogger(__name__)


class Share(NamedTuple):
    """One of `of` lists that do not overlap. `number` starts at 1."""

    number: int
    of: int

    def contains(self, case_id: str, reviews: int = 0) -> bool:
        """By a hash of the id, so lists made at different times agree. Each review moves a case to the next list."""
        digest = int.from_bytes(hashlib.sha256(case_id.encode()).digest())
        return (digest + reviews) % self.of == self.number - 1


def read_worklist(project: Project, limit: int | None, reviewer: str | None, share: Share | None = None) -> Sheet:
    """With `reviewer`, it leaves out the cases that they have answered."""
    cases, reviewer = _open_cases(project), (reviewer or "").strip() or None
    if cases.expired_referrals:
        log.warning(
            "Referrals with no review that are too old to be listed "
            f"(desk.expire_days = {project.settings.desk.expire_days}): {cases.expired_referrals:,}. "
            "Raise that setting to list them."
        )
    listed = cases.to_review(reviewer and project.settings.reviewer_of(reviewer))
    if share:
        listed = [case for case in listed if share.contains(case.case_id, case.reviewers)]

    experiment = project.settings.desk.show_prediction_rate > 0
    rows: list[list[Any]] = [
        [case.case_id, _image(project, case.image), reviewer, None, None, None]
        + ([case.prediction, case.prediction is not None] if experiment else [])
        for case in islice(_mixed(listed, Random(cases.as_of.timestamp())), limit)
    ]
    return ANCHORING_HEADER if experiment else WORKLIST_HEADER, rows


def read_adjudications(project: Project, limit: int | None, share: Share | None = None) -> Sheet:
    """A sheet for `inbox/outcomes`, in which only `label` is left to fill in."""
    from reviewdesk.desk.rechecks import open_rechecks  # slow, and a review sheet does without it

    now = datetime.now(ZoneInfo(project.settings.timezone)).isoformat(" ", "seconds")
    verdict = [None, "adjudication", now]
    cases = open_rechecks(project)
    if not cases or Version.published(project.root):  # a build can question labels before the first run
        cases = _open_cases(project, cases).queue("adjudicate")
    cases = [case for case in cases if not share or share.contains(case["case_id"])]
    return ADJUDICATION_HEADER, [
        [case["case_id"], _image(project, case["image"]), case["reason"], case["prediction"], _answers(case), *verdict]
        for case in cases[:limit]
    ]


def _open_cases(project: Project, rechecks: Sequence[Row] = ()) -> OpenCases:
    cases, answers = OpenCases(project, rechecks), []
    if state_file(project).exists():
        with open_state(project) as db:
            answers = unpublished_answers(db, cases.published_files)
    cases.resolve(answers)
    return cases


def _mixed(cases: list[SheetCase], random: Random) -> Iterator[SheetCase]:
    """The same order, but with second and third reviews mixed in among the first reviews of equal urgency."""
    for _, group in groupby(cases, attrgetter("urgent")):
        first: deque[SheetCase] = deque()
        further: deque[SheetCase] = deque()
        for case in group:
            (further if case.reviewers else first).append(case)
        while first and further:
            yield (further if random.random() < further_review_chance(len(first), len(further)) else first).popleft()
        yield from first or further


def _image(project: Project, path: str | None) -> str | None:
    return path and str(project.locate(path))


def _answers(case: Row) -> str:
    return "; ".join(f"{answer['reviewer']}: {answer['label'] or CANNOT_JUDGE}" for answer in case["answers"])
