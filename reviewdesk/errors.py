"""Errors that a user can fix. Each message names the place, the cause and the way out."""


class ReviewdeskError(Exception):
    """The command failed. The CLI prints the message without a traceback."""

    exit_status = 1


class UsageError(ReviewdeskError, ValueError):
    """An argument or a setting is wrong."""

    exit_status = 2


class Refused(ReviewdeskError):
    """An input file or a request is rejected."""

    exit_status = 3


class DeviceError(ReviewdeskError):
    """A GPU is missing or failed. Neither the model nor the images are at fault."""


class OutOfMemoryError(ReviewdeskError, MemoryError):
    """The machine or its GPU has no memory left to score with. No input file is at fault."""


class StorageError(ReviewdeskError, OSError):
    """A disk or S3 failed. Unless it is also a `PermissionError`, the fault may pass and is worth a retry."""


class InaccessibleError(StorageError, PermissionError):
    """S3 works, but this address cannot be used: its bucket does not exist, or access to it is denied."""


class CredentialsError(StorageError, PermissionError):
    """The AWS credentials are missing, wrong or expired, so no address can be used."""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in a message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
