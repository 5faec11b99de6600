"""The nightly warehouse job for a classifier that hands its doubtful cases to human reviewers."""

from importlib import import_module
from typing import Any

# Each call is imported on first use, so that it costs only what it needs.
_HOMES = {
    "certify": "reviewdesk.stats.certification",
    "connect": "reviewdesk.warehouse.access",
    "export": "reviewdesk.scoring.exporter",
    "fit_temperature": "reviewdesk.stats.calibration",
    "load_release": "reviewdesk.scoring.release",
    "measure": "reviewdesk.stats.selective",
    "run": "reviewdesk.flows.nightly",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'reviewdesk' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
