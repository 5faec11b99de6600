"""The night's steps, in order. `nightly` runs each as a Prefect task, and `launch` as a plain call."""

from typing import Any

from reviewdesk.expectations import runner
from reviewdesk.flows.guards import guarded_lock, guarded_run
from reviewdesk.flows.step import Step
from reviewdesk.inbox.intake import new_files, take_files
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import keep_current, latest_page
from reviewdesk.runs.notifications import notify
from reviewdesk.runs.record import summary
from reviewdesk.warehouse.planning import plan_build
from reviewdesk.warehouse.published_copy import share


def night(project: Project, as_of: str | None, rebuild: bool, step: Step) -> dict[str, Any]:
    with guarded_lock(project):
        with guarded_run(project, as_of) as run:
            _inbox_to_lake(project, run, step)
            _lake_to_warehouse(project, run, rebuild, step)
            step("report", lambda: keep_current(project, run))
            if project.publish:
                step("copy to S3", lambda: share(project), retry=True)
        step("notify", lambda: notify(project))  # once the run is recorded, which resolves `run_failed`
        return summary(project, run) | {"report": latest_page(project)}


def _inbox_to_lake(project: Project, run: Run, step: Step) -> None:
    if files := step("find new files", lambda: new_files(project), retry=True):
        runner.start()  # Great Expectations loads while the files are read
        from reviewdesk.flows.runtime.workers import workers_for  # a quiet night needs none of its libraries

        step("score, decide and store", lambda: take_files(project, files, run, workers_for(project)), retry=True)


def _lake_to_warehouse(project: Project, run: Run, rebuild: bool, step: Step) -> None:
    if plan := step("plan", lambda: plan_build(project, run, rebuild)):
        from reviewdesk.warehouse.building import drafting

        with drafting(project, plan, run) as draft:
            step("build tables", draft.build)
            step("check tables", draft.check)
            step("publish", draft.publish)
