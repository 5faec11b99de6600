"""The lake: everything that reviewdesk was told or decided, in files that are written once and never changed."""

from reviewdesk.lake.store import Lake

__all__ = ["Lake"]
