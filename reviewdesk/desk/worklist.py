"""The desk's queues as sheets, which go back into the inbox once they are filled in."""

import hashlib
import logging
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from random import Random
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from reviewdesk.desk.handover import unpublished_answers
from reviewdesk.desk.open_cases import OpenCases, Row, further_review_chance
from reviewdesk.desk.rechecks import open_rechecks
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

    def contains(self, case: Row) -> bool:
        """By a hash of the id, so lists made at different times agree. Each review moves a case to the next list."""
        digest = int.from_bytes(hashlib.sha256(case["case_id"].encode()).digest())
        return (digest + case.get("reviewers", 0)) % self.of == self.number - 1


def read_worklist(project: Project, limit: int | None, reviewer: str | None, share: Share | None = None) -> Sheet:
    """With `reviewer`, it leaves out the cases that they have answered."""
    cases, reviewer = _open_cases(project), (reviewer or "").strip() or None
    if cases.expired_referrals:
        log.warning(
            "Referrals with no review that are too old to be listed "
            f"(desk.expire_days = {project.settings.desk.expire_days}): {cases.expired_referrals:,}. "
            "Raise that setting to list them."
        )
    name = reviewer and project.settings.reviewer_of(reviewer)
    listed = [case for case in _in_share(cases.queue("review"), share) if name not in case["answered_by"]]

    experiment = project.settings.desk.show_prediction_rate > 0
    rows = [
        [case["case_id"], _image(project, case), reviewer, None, None, None]
        + ([case["prediction"], case["prediction"] is not None] if experiment else [])
        for case in islice(_mixed(listed, Random(cases.as_of.timestamp())), limit)
    ]
    return ANCHORING_HEADER if experiment else WORKLIST_HEADER, rows


def read_adjudications(project: Project, limit: int | None, share: Share | None = None) -> Sheet:
    """A sheet for `inbox/outcomes`, in which only `label` is left to fill in."""
    now = datetime.now(ZoneInfo(project.settings.timezone)).isoformat(" ", "seconds")
    verdict = [None, "adjudication", now]
    # A build can question labels before the first run has made a warehouse.
    rechecks = [] if Version.published(project.root) else open_rechecks(project)
    cases = rechecks or _open_cases(project).queue("adjudicate")
    return ADJUDICATION_HEADER, [
        [case["case_id"], _image(project, case), case["reason"], case["prediction"], _answers(case), *verdict]
        for case in _in_share(cases, share)[:limit]
    ]


def _open_cases(project: Project) -> OpenCases:
    cases, answers = OpenCases(project), []
    if state_file(project).exists():
        with open_state(project) as db:
            answers = unpublished_answers(db, cases.published_files)
    cases.resolve(answers)
    return cases


def _in_share(cases: list[Row], share: Share | None) -> list[Row]:
    return list(filter(share.contains, cases)) if share else cases


def _mixed(cases: list[Row], random: Random) -> Iterator[Row]:
    """The same order, but with second and third reviews mixed in among the first reviews of equal urgency."""
    for _, group in groupby(cases, lambda case: case["urgent"]):
        first: deque[Row] = deque()
        further: deque[Row] = deque()
        for case in group:
            (further if case["reviewers"] else first).append(case)
        while first or further:
            yield (further if random.random() < further_review_chance(len(first), len(further)) else first).popleft()


def _image(project: Project, case: Row) -> str | None:
    return case["image"] and str(project.locate(case["image"]))


def _answers(case: Row) -> str:
    return "; ".join(f"{answer['reviewer']}: {answer['label'] or CANNOT_JUDGE}" for answer in case["answers"])
