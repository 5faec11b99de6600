"""Run a flow: tracked if a Prefect API is configured, and otherwise without importing Prefect, which is slow."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, Generic

from reviewdesk.flows.runtime.tasks import P, R
from reviewdesk.project import Project


@dataclass(frozen=True)
class Flow(Generic[P, R]):
    name: str  # also the name of its module, and of its entry point in prefect.yaml
    function: Callable[Concatenate[str, P], R]  # takes the project's folder first
    summarize: Callable[[R], Mapping[str, Any]]  # the part of the result that Prefect shows as an artifact

    def __call__(self, project: str | os.PathLike[str], /, *args: P.args, **kwargs: P.kwargs) -> R:
        root = str(Project(project).root)
        if not prefect_may_be_configured():
            return self.function(root, *args, **kwargs)
        from reviewdesk.flows.runtime.tracking import run_tracked

        return run_tracked(self, root, *args, **kwargs)

    def entry_point(self, attribute: str) -> Any:
        """The module's `__getattr__` (PEP 562), so that the Prefect flow is made only when a deployment loads it."""
        if attribute != self.name:
            raise AttributeError(attribute)
        from reviewdesk.flows.runtime.tracking import as_prefect_flow

        return as_prefect_flow(self, self.function)


def prefect_may_be_configured() -> bool:
    """Whether any documented source of Prefect's settings could name an API. If so, Prefect itself decides."""
    if "PREFECT_API_URL" in os.environ:
        return bool(os.environ["PREFECT_API_URL"])
    home = os.environ.get("PREFECT_HOME", "~/.prefect")
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", f"{home}/profiles.toml")).expanduser()
    markers = {
        profiles: b"prefect_api_url",
        Path(".env"): b"prefect_",
        Path("prefect.toml"): b"",
        Path("pyproject.toml"): b"tool.prefect",
    }
    return any(_contains(path, marker) for path, marker in markers.items())


def _contains(path: Path, marker: bytes) -> bool:
    try:
        return path.is_file() and marker in path.read_bytes().lower()
    except PermissionError:  # such as a `.env` that only root may read. Prefect could not read it either
        return False
