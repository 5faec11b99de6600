"""The lake: all input and all decisions, in write-once files. Everything else is derived from it."""

from reviewdesk.lake.store import Lake

__all__ = ["Lake"]
