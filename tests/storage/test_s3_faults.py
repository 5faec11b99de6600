"""S3 behind a proxy that throttles, denies, and loses answers. `benchmarks/s3_faults.py` fails every request."""

import html
import io
import random
import uuid
from collections import Counter

import pytest
import webhook
from s3_night import AS_OF, S3Night
from s3_proxy import Fault, Request, proxy_for

from reviewdesk.errors import CredentialsError, InaccessibleError, StorageError
from reviewdesk.scoring.images import BadImage, read_image
from reviewdesk.storage import s3
from reviewdesk.storage.s3 import S3Path
from reviewdesk.storage.s3_requests import ConflictError


@pytest.fixture(scope="module")
def proxy(server):
    with proxy_for(server) as proxy:
        yield proxy


@pytest.fixture(autouse=True)
def _no_faults_left(proxy):
    proxy.requests.clear()
    yield
    proxy.fault_for = lambda _: None


@pytest.fixture(scope="module")
def night(server, proxy, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, webhook.configured(patch) as hook:
        yield S3Night(server, proxy, hook, tmp_path_factory.mktemp("s3_night"))


@pytest.fixture
def place(proxy, night):
    return S3Path(f"s3://{night.bucket}/other/{uuid.uuid4()}", proxy.endpoint)


@pytest.mark.slow
def test_a_night_succeeds_when_every_request_fails_before_and_then_after_taking_effect(night, proxy, monkeypatch):
    monkeypatch.setattr(s3, "TRANSFERS", 1)  # so that a request's tries are consecutive
    box, tries = night.reset(), Counter()

    def fault_for(request):
        tries[request] += 1
        return [None, Fault(), Fault(0, takes_effect=True)][tries[request] % 3]

    proxy.fault_for = fault_for
    assert box.run(*AS_OF)["batches_stored"] == 1
    proxy.fault_for = lambda _: None
    night.check_finished(box)


@pytest.mark.parametrize(
    ("method", "prefix", "is_outage"),
    [
        ("GET", "", False),
        ("LIST", "", True),
        ("PUT", "lake/decisions", True),
        ("PUT", "lake/ledgers", True),
        ("PUT", "analysts", True),
        ("DELETE", "", False),
    ],
)
@pytest.mark.slow
def test_a_failed_request_leaves_the_lake_whole_and_the_next_run_ends_as_a_clean_one(night, method, prefix, is_outage):
    failures = [each for each in night.failures() if (each.request.method, each.is_outage) == (method, is_outage)]
    night.survive(random.Random(0).choice([each for each in failures if each.request.key.startswith(prefix)]))


@pytest.mark.slow
def test_a_refused_publish_is_said_and_notified_and_the_next_run_sends_it(night, proxy):
    box, denied = night.reset(), Fault(403, "AccessDenied")
    proxy.fault_for = lambda request: denied if request.method == "PUT" and "analysts/" in request.key else None
    said = box.run(*AS_OF, exits=1)["message"]
    record, page = box.json("status")["last_run"], html.unescape((box.root / "reports/index.html").read_text())
    assert record["status"] == "failed"
    for message in (said, record["message"], page, night.hook.messages[-1]["message"]):
        assert "access was denied" in message
        assert f"was updated. The copy at s3://{night.bucket}/analysts/warehouse.duckdb may be older" in message
    proxy.fault_for = lambda _: None
    box.run(*AS_OF)
    night.check_finished(box)


@pytest.mark.parametrize("prefixes", [("lake/ledgers/deliveries",), ("lake/ledgers/deliveries", "inbox")])
@pytest.mark.slow
def test_a_failure_is_notified_even_if_the_record_of_notifications_cannot_be_read(night, proxy, prefixes):
    box = night.reset()
    proxy.fault_for = lambda request: Fault() if request.key.startswith(prefixes) else None
    box.run(*AS_OF, exits=1)
    assert night.hook.subjects() == ["run_failed"]


def test_a_ledger_record_outlasts_a_minute_of_throttling(night, proxy, waits):
    box, record = night.reset(), Request("PUT", "lake/ledgers/batches/00000003.json")
    proxy.fault_for = lambda request: Fault() if request == record and sum(waits) < 60 else None
    box.run(*AS_OF)
    assert sum(waits) >= 60
    night.check_finished(box)


def test_a_night_asks_for_nothing_outside_its_prefixes(night):
    assert {request.key.partition("/")[0] for request in night.requests} == {"lake", "inbox", "analysts"}


def test_an_image_takes_one_request_and_a_body_cut_short_is_read_again(place, proxy):
    (image := place / "a.jpg").write(io.BytesIO(content := bytes(range(256)) * 100))
    proxy.requests.clear()
    assert read_image(image) == content
    with pytest.raises(BadImage, match="missing_image"):
        read_image(place / "absent.jpg")
    assert [request.method for request in proxy.requests] == ["GET", "GET"]

    faults = [None, Fault(200, takes_effect=True)]
    proxy.fault_for = lambda _: faults.pop()
    assert read_image(image) == content
    assert faults == []


def test_a_denied_image_is_missing_only_if_the_listing_lacks_it(place, proxy):
    (place / "a.jpg").write(io.BytesIO(b"pixels"))
    proxy.fault_for = lambda request: Fault(403, "AccessDenied") if request.method == "GET" else None
    with pytest.raises(BadImage, match="missing_image"):
        read_image(place / "a")
    with pytest.raises(InaccessibleError, match="access was denied"):
        read_image(place / "a.jpg")


@pytest.mark.parametrize(
    ("fault", "kind", "words", "is_retried"),
    [
        (Fault(400, "ExpiredToken"), CredentialsError, "credentials have expired", False),
        (Fault(403, "InvalidAccessKeyId"), CredentialsError, "rejected the AWS credentials", False),
        (Fault(403, "AccessDenied"), InaccessibleError, "access was denied", False),
        (Fault(404, ""), StorageError, "could not be reached", False),
        (Fault(0), StorageError, "could not be reached", True),
        (Fault(), StorageError, "SlowDown", True),
    ],
)
def test_each_fault_is_named_and_none_is_taken_for_a_missing_image(place, proxy, waits, fault, kind, words, is_retried):
    proxy.fault_for = lambda _: fault
    with pytest.raises(StorageError, match=words) as raised:
        read_image(place / "a.jpg")
    assert (raised.type, bool(waits)) == (kind, is_retried)


def test_credentials_past_their_expiry_are_named_and_renewed_ones_are_picked_up(place, proxy, monkeypatch):
    place = S3Path(place.url, proxy.endpoint, "eu-north-1")  # another region makes another client
    with monkeypatch.context() as patch:
        patch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
        with pytest.raises(CredentialsError, match="credentials have expired"):
            place.listing()
    assert place.listing() == {}


@pytest.mark.parametrize("size", [10, 6 << 20])
def test_a_write_is_conditional_typed_and_survives_lost_answers_whole_or_in_parts(place, proxy, monkeypatch, size):
    monkeypatch.setattr(s3, "PART_BYTES", 5 << 20)
    page, first, second = place / "index.html", b"1" * size, b"2" * size
    proxy.fault_for = lambda _: Fault(0, takes_effect=True) if len(proxy.requests) % 2 else None
    page.write(io.BytesIO(first))
    with pytest.raises(ConflictError):
        page.write(io.BytesIO(second))
    page.write(io.BytesIO(second), etag := page.etag())
    with pytest.raises(ConflictError):
        page.write(io.BytesIO(first), etag)
    assert page.read(size) == second
    assert page._call("head_object")["ContentType"] == "text/html"
