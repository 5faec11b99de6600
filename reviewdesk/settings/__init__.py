"""A project's settings: `reviewdesk.toml`, overridden by `REVIEWDESK_*` environment variables."""

from reviewdesk.settings.loading import load_settings
from reviewdesk.settings.schema import Audit, Desk, Input, Settings

__all__ = ["Audit", "Desk", "Input", "Settings", "load_settings"]
