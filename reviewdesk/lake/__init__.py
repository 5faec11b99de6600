"""The lake: all input and all decisions, in files that only an erasure changes. Everything else is derived from it."""

from reviewdesk.lake.store import Lake

__all__ = ["Lake"]
