"""Fail each S3 request of a night in turn: alone before it takes effect, and afterwards as the start of an outage.

After each failure the lake must be whole, and the exit status, the message and the notification must be true. The next
run must end with the tables and the published copy of a clean one. Needs SeaweedFS's `weed`.
"""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import pytest
from processes import HERE

from reviewdesk.cli.common import table
from reviewdesk.storage import s3_requests

sys.path.insert(0, str(HERE.parent / "tests" / "support"))


def main() -> None:
    import webhook
    from remembered_checks import remember_checks
    from s3_night import S3Night
    from s3_proxy import proxy_for
    from seaweed import Seaweed

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--key", default="", help="fail only the requests whose key contains this")
    wanted = parser.parse_args().key

    patch = pytest.MonkeyPatch()
    for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_", "REVIEWDESK_"))]:
        patch.delenv(name)
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test-secret", AWS_EC2_METADATA_DISABLED="true")
    patch.setattr(s3_requests, "BACKOFF_SECONDS", (0, 0))
    patch.setattr("reviewdesk.flows.runtime.tasks.RETRY_SECONDS", ())
    remember_checks(patch)

    outcomes: Counter[tuple[int, bool, bool]] = Counter()
    with tempfile.TemporaryDirectory() as folder, webhook.configured(patch) as hook:
        server = Seaweed(Path(folder))
        try:
            server.start()
            with proxy_for(server) as proxy:
                night = S3Night(server, proxy, hook, Path(folder))
                failures = [each for each in night.failures() if wanted in each.request.key]
                print(f"{len(night.requests)} requests, {len(failures)} failures.", flush=True)
                for failure in failures:
                    try:
                        outcomes[night.survive(failure)] += 1
                    except AssertionError:
                        print(failure, traceback.format_exc(), sep="\n", flush=True)
        finally:
            server.kill()
    print(f"{outcomes.total()} of {len(failures)} recovered.")
    headers = ["exit status", "warehouse updated", "published copy updated", "times"]
    print(table(headers, [[*outcome, times] for outcome, times in sorted(outcomes.items())]))
    sys.exit(outcomes.total() != len(failures))


if __name__ == "__main__":
    main()
