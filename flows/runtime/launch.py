"""Run a flow under Prefect if its API is configured, and in this process if not."""

import os
from datetime import date
from pathlib import Path
from typing import Any

from reviewdesk.errors import ReviewdeskError
from reviewdesk.explain.protocol import Protocol
from reviewdesk.flows.night import night
from reviewdesk.flows.step import in_process
from reviewdesk.project import Project


def run(
    project: str | os.PathLike[str] = ".", as_of: str | date | None = None, rebuild: bool = False
) -> dict[str, Any]:
    """Run the nightly job, and return its summary. Refused files are listed in it; a failure raises."""
    opened, when = Project(project), None if as_of is None else str(as_of)
    if not is_tracked():
        return night(opened, when, rebuild, in_process)
    from reviewdesk.flows.nightly import nightly

    return nightly(str(opened.root), when, rebuild)


def explain(project: Path, release: str | None, protocol: Protocol) -> dict[str, Any]:
    """Run the occlusion audit, and return its result."""
    opened = Project(project)
    if not is_tracked():
        from reviewdesk.flows.explain_steps import explain_steps

        return explain_steps(opened, release, protocol, in_process)
    from reviewdesk.flows.explain import explain

    return explain(str(opened.root), release, protocol)


def build(project: Path, **options: Any) -> dict[str, Any]:
    """Build a candidate release, and return the result. A conflict is in it; a failure raises."""
    opened = Project(project)
    if not is_tracked():
        from reviewdesk.flows.build_steps import build_steps

        return build_steps(opened, options, in_process)
    from reviewdesk.flows.build import build

    return build(str(opened.root), **options)


def is_tracked() -> bool:
    """Whether Prefect has an API to report to. It is slow to import, so it is asked only if it may have been told."""
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    files = [home / "profiles.toml", Path("prefect.toml"), Path("pyproject.toml"), Path(".env")]
    mentioned = any(path.is_file() and b"api" in path.read_bytes().lower() for path in files)
    if not (mentioned or {"PREFECT_API_URL", "PREFECT_PROFILES_PATH"} & os.environ.keys()):
        return False
    from prefect import get_client
    from prefect.settings import get_current_settings

    if not get_current_settings().api.url:
        return False
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise ReviewdeskError(
                f"The Prefect API that is configured does not answer ({type(error).__name__}), so nothing was run. "
                'Start it, or run without it: PREFECT_API_URL="" reviewdesk ...'
            )
    return True
