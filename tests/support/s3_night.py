"""One night with everything on S3, run again and again from the same start, with a different request failing."""

import io
import json
import shutil
from collections import Counter
from typing import NamedTuple

from click.testing import CliRunner
from s3_proxy import Fault, Request
from sandbox import Sandbox, case, outcome

from reviewdesk.cli import main
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.project import Project
from reviewdesk.storage.s3 import S3Path, at_once

AS_OF = ("--as-of", "2026-03-05")
LEDGERS = ("activations", "batches", "deliveries", "runs")


class Failure(NamedTuple):
    """A request fails from its nth occurrence on. In an outage it first takes effect, and all later ones fail too."""

    request: Request
    occurrence: int
    is_outage: bool

    def faults(self):
        seen = 0

        def fault_for(request):
            nonlocal seen
            is_it = request == self.request
            seen += is_it
            if seen >= self.occurrence and (is_it or self.is_outage):
                return Fault(takes_effect=self.is_outage and is_it and seen == self.occurrence)
            return None

        return fault_for


class S3Night:
    """`hook` is the webhook that failures are sent to."""

    def __init__(self, server, proxy, hook, folder):
        self.server, self.proxy, self.hook, self.folder = server, proxy, hook, folder
        self.bucket = bucket = server.bucket()
        self.start = box = Sandbox(folder / "start").configure(
            f"""
            lake = "s3://{bucket}/lake"
            publish = "s3://{bucket}/analysts"
            inputs.scores.path = "s3://{bucket}/inbox"
            s3.endpoint = "{proxy.endpoint}"
            """,
            audit="rate = 0.3",
        )
        box.adopt()
        self._send("a.csv", [case(number, confidence=0.5 + number / 40) for number in range(20)])
        box.write("outcomes/a.csv", [outcome(number, observed_at="2026-03-03") for number in (1, 25)])
        box.run("--as-of", "2026-03-04")
        self.before = _tables(box)
        later = [case(number, "2026-03-03 10:00", 0.5 + number / 80) for number in range(20, 40)]
        self._send("b.csv", [*later, case(19, confidence=0.975, label="blurred"), case("bad", "never")])
        server.put(f"{bucket}/analysts/cases/2026-01-01-{'0' * 16}.parquet", "so that the night deletes a file")
        self.objects = {key: server.get(f"{bucket}/{key}") for key in server.keys(bucket)}

        box = self.reset()
        box.run(*AS_OF)
        self.requests, self.after, self.reports = list(proxy.requests), _tables(box), self._reports()

    def failures(self):
        """Each request of the night fails alone, and then takes effect and begins an outage."""
        return [
            Failure(request, occurrence, is_outage)
            for request, count in sorted(Counter(self.requests).items())
            for occurrence in range(1, count + 1)
            for is_outage in (False, True)
        ]

    def reset(self):
        """Put the bucket back as it was before the night, and return a new copy of the project folder."""
        root = S3Path(f"s3://{self.bucket}", self.server.endpoint)
        found = root.listing(recursive=True)
        at_once(lambda key: (root / key).delete(), found.keys() - self.objects.keys())
        for key, content in self.objects.items():
            if key not in found or self.server.get(f"{self.bucket}/{key}") != content:
                (root / key).write(io.BytesIO(content), (root / key).etag())
        shutil.rmtree(self.folder / "trial", ignore_errors=True)
        self.proxy.requests.clear()
        self.hook.messages.clear()
        return self.start.copy(self.folder / "trial")

    def survive(self, failure):
        """Check the failed run and the one after it. Return the first's exit status, and what it left updated."""
        box, self.proxy.fault_for = self.reset(), failure.faults()
        result = CliRunner().invoke(main, ["run", *AS_OF, "--json", "--project", str(box.root)], catch_exceptions=False)
        self.proxy.fault_for = lambda _: None
        assert self.proxy.requests.count(failure.request) > failure.occurrence, "the request was never retried"
        self._check_lake()
        local, shared = _tables(box), self._published_tables()
        assert (local, shared) in [(self.before, self.before), (self.after, self.before), (self.after, self.after)]
        if result.exit_code:
            message = json.loads(result.stdout)["message"]
            assert result.exit_code == 1
            assert f"warehouse.duckdb was {'updated' if local == self.after else 'not updated'}" in message
            assert "may be older" in message or ("matches it" in message and shared == local)
            assert any("run_failed" in subject for subject in self.hook.subjects())
        else:
            assert shared == self.after
        box.run(*AS_OF)
        self.check_finished(box)
        return result.exit_code, local == self.after, shared == self.after

    def check_finished(self, box):
        assert _tables(box) == self._published_tables() == self.after
        assert self._reports() == self.reports
        for name in (f"reports/{name}" for name in self.reports):
            assert self.server.get(f"{self.bucket}/analysts/{name}") == (box.root / name).read_bytes()
        assert b"The last run failed" not in (box.root / "reports/index.html").read_bytes()

    def _send(self, name, rows):
        self.server.put(f"{self.bucket}/inbox/{name}", self.start.write("../sent.csv", rows).read_bytes())

    def _reports(self):
        return self.server.keys(f"{self.bucket}/analysts/reports")

    def _check_lake(self):
        """From an empty folder, so that every committed file is downloaded and its checksum compared."""
        shutil.rmtree(root := self.folder / "reader", ignore_errors=True)
        root.mkdir()
        shutil.copy(self.start.root / "reviewdesk.toml", root)
        lake = Lake(Project(root).lake)
        for ledger in LEDGERS:
            lake.records(ledger)
        for batch in read_batches(lake):
            lake.files(BY_KIND[batch.kind].name, [batch.name])
            lake.files("quarantine", [batch.name] if batch.bad_rows else [])
            lake.files("references", [batch.name] if batch.referenced else [])
            lake.files("waiting", [batch.name] if batch.waiting else [])

    def _published_tables(self):
        shutil.rmtree(root := self.folder / "analyst", ignore_errors=True)
        analyst = Sandbox(root)
        (root / "cases").mkdir()
        for key in self.server.keys(f"{self.bucket}/analysts"):
            if not key.startswith("reports/"):
                (root / key).write_bytes(self.server.get(f"{self.bucket}/analysts/{key}"))
        return _tables(analyst)


def _tables(box):
    """Without the incident of the failed run itself."""
    return {name: [row for row in rows if "run_failed" not in row] for name, rows in box.lasting().items()}
