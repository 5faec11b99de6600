"""Faults that a user can mend. Each message names the place, the cause and the way out."""


class ReviewdeskError(Exception):
    """The work failed, and nothing was published."""

    exit_status = 1


class UsageError(ReviewdeskError, ValueError):
    """An argument or a setting is wrong."""

    exit_status = 2


class Refused(ReviewdeskError):
    """The answer is no: an input file cannot be taken, or a request cannot be granted."""

    exit_status = 3


class StorageError(ReviewdeskError, OSError):
    """A disk or S3 failed. The fault may pass, so the same work is worth trying again."""
