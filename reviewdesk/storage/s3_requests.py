"""Send one request to S3: the boto3 client, the retries, and the message for each kind of failure.

The retries are ours because botocore's promise no total wait, share a quota between threads, and do not cover
reading a response's body. boto3 is imported on first use, so that `scoring` runs without it.
"""

import os
import random
from collections.abc import Callable
from functools import cache
from threading import Lock
from time import sleep
from typing import Any, TypeVar

from reviewdesk.errors import CredentialsError, InaccessibleError, StorageError

BACKOFF_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 16, 16, 16, 16)  # 80 in all, to outlast a minute of throttling
CONNECTION_RETRIES = 3  # a server that does not answer at all is reported sooner
CONNECTIONS = 256  # kept for reuse: one for each thread that reads images

EXPIRED = {"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}
REJECTED = {"InvalidAccessKeyId", "InvalidToken", "SignatureDoesNotMatch"}
BUSY = {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "SlowDown"}
CONFLICTS = {"PreconditionFailed", "NoSuchUpload"}  # the second is the answer to completing an upload twice

Client = Any  # boto3 generates its classes at run time
Result = TypeVar("Result")

_creating_client = Lock()


class ConflictError(StorageError):
    """A conditional write was rejected: the object is not as the writer last saw it."""


def send(request: Callable[[Client], Result], url: str, endpoint: str | None, region: str | None) -> Result:
    """Call `request`, which must be idempotent, until it succeeds or its retries are used up."""
    from botocore.exceptions import BotoCoreError, ClientError
    from urllib3.exceptions import HTTPError

    pauses, connection_errors = list(BACKOFF_SECONDS), 0
    while True:
        try:
            with _creating_client:
                client = _client(endpoint, region)
            return request(client)
        except (BotoCoreError, ClientError, HTTPError) as error:
            connection_errors += _is_connection_error(error)
            if not pauses or not _is_transient(error) or connection_errors > CONNECTION_RETRIES:
                failure = _translate(error, url, endpoint)
                if isinstance(failure, CredentialsError):
                    _client.cache_clear()  # a long-lived worker must pick up the renewed ones
                raise failure from error
        except RuntimeError as error:
            if "still expired" not in str(error):  # botocore has no class for credentials that it cannot renew
                raise
            _client.cache_clear()
            raise _expired(url) from error
        sleep(pauses.pop(0) * random.uniform(1, 1.25))


def _is_transient(error: Exception) -> bool:
    status, code = _status_and_code(error)
    return status in (429, 500, 502, 503, 504) or code in BUSY or _is_connection_error(error)


def _translate(error: Exception, url: str, endpoint: str | None) -> OSError:
    """Only S3's own error codes show that something is absent: a proxy whose server is gone answers 404 to anything."""
    status, code = _status_and_code(error)
    if code == "NoSuchKey":
        return FileNotFoundError(f"{url} does not exist.")
    if code in CONFLICTS:
        return ConflictError(f"{url} was written by another command meanwhile, and is unchanged. Try again.")
    if code in EXPIRED:
        return _expired(url)
    if code in REJECTED:
        return CredentialsError(f"The server rejected the AWS credentials for {url} ({code}). Correct them.")
    if code in ("NoSuchBucket", "InvalidBucketName"):
        return InaccessibleError(f"{url} cannot be used: the server has no such bucket. Correct the address.")
    if status == 403 and code != "RequestTimeTooSkewed":
        return InaccessibleError(f"{url} cannot be used: access was denied ({code}). Grant it, or correct the address.")
    if not status and not _is_connection_error(error):  # botocore failed before sending
        return CredentialsError(f"No request for {url} could be signed ({error}). Set or renew the AWS credentials.")
    return StorageError(
        f"{url} could not be reached{f' at {endpoint}' if endpoint else ''} ({str(error).rstrip('. ')}). "
        "Nothing is lost. Check the server, and `endpoint` and `region` under [s3], and try again."
    )


def _expired(url: str) -> CredentialsError:
    return CredentialsError(f"The AWS credentials have expired, so {url} cannot be used. Renew them.")


def _status_and_code(error: Exception) -> tuple[int, str]:
    """The HTTP status and S3's error code, or 0 and nothing if no answer came."""
    from botocore.exceptions import ClientError

    if not isinstance(error, ClientError):
        return 0, ""
    return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code", "")


def _is_connection_error(error: Exception) -> bool:
    from botocore.exceptions import ConnectionError, HTTPClientError, IncompleteReadError
    from urllib3.exceptions import HTTPError

    return isinstance(error, ConnectionError | HTTPClientError | IncompleteReadError | HTTPError)


@cache
def _client(endpoint: str | None, region: str | None) -> Client:
    import boto3
    from botocore.config import Config

    config = Config(
        connect_timeout=10,
        read_timeout=30,
        max_pool_connections=CONNECTIONS,
        retries={"mode": "standard", "total_max_attempts": 1},
        request_checksum_calculation="when_required",  # servers other than AWS often reject the newer checksums
        response_checksum_validation="when_required",
    )
    return boto3.Session().client("s3", endpoint_url=endpoint, region_name=region, config=config)


os.register_at_fork(after_in_child=_client.cache_clear)  # two processes must not share a connection
