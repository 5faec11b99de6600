"""The night's steps, in order. `nightly` runs each as a Prefect task, and `launch` as a plain call."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, TypeVar

from reviewdesk.expectations.runner import Runner
from reviewdesk.inbox.intake import new_files, take_files
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import keep_current, latest_page, reporting_failure
from reviewdesk.warehouse.alerting import notify, notifying_failure
from reviewdesk.warehouse.journal import recorded_run, summary
from reviewdesk.warehouse.planning import plan_build
from reviewdesk.warehouse.sharing import share

T = TypeVar("T")


class Step(Protocol):
    def __call__(self, name: str, work: Callable[[], T], /, retry: bool = False) -> T: ...


def night(project: Project, as_of: str | None, rebuild: bool, step: Step) -> dict[str, Any]:
    with ExitStack() as held:
        with notifying_failure(project):  # an outage of S3 shows here first
            held.enter_context(project.lock())
        with notifying_failure(project), reporting_failure(project), recorded_run(project, as_of) as run:
            if files := step("find new files", lambda: new_files(project), retry=True):
                from reviewdesk.flows.placing import with_workers  # a quiet night needs none of its libraries

                Runner()  # starts to load while the files are read
                take = partial(take_files, project, files, run)
                step("score, decide and store", lambda: with_workers(project, take), retry=True)
            if plan := step("plan", lambda: plan_build(project, run, rebuild)):
                from reviewdesk.warehouse.building import drafting  # a quiet night needs none of its libraries

                with drafting(project, plan, run) as draft:
                    step("build tables", draft.build)
                    step("check tables", draft.check)
                    step("publish", draft.publish)
            step("report", lambda: keep_current(project, run))
            if project.publish:
                step("copy to S3", lambda: share(project), retry=True)
        step("notify", lambda: notify(project))
        return summary(project, run) | {"report": latest_page(project)}
