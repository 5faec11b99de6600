"""An erasure is all or nothing under kill -9, and reaches S3 and every other machine."""

import shutil
import signal
from functools import partial
from itertools import cycle

import pytest
from doomed import Command, at_commit, before_a_new_commit, leftovers
from markers import MARK, figures, holding, plant
from sandbox import Sandbox

from reviewdesk.lake import Lake

pytestmark = pytest.mark.slow


def test_an_erasure_that_is_killed_before_each_of_its_writes_is_absent_or_is_finished_by_the_next_command(tmp_path):
    """Each command gets one write further than the last, so every recovery is itself interrupted."""
    box = plant(Sandbox(tmp_path / "project"))
    before, marked = figures(box), holding(box.root)
    (log := tmp_path / "log").touch()
    words, readers = ("erase", "--cases", box.root / "ids.txt", "--yes"), cycle([("query", "select 1"), ("status",)])
    while (command := Command(box.root, *words, fate=partial(before_a_new_commit, log))).wait() == -signal.SIGKILL:
        if Lake(box.root / "lake").names("erasures"):
            words = next(readers)
        else:
            box.command("status")
            assert holding(box.root) == marked
    assert command.wait() == 0, command.output
    assert (holding(box.root), figures(box), leftovers(box.root)) == ([], before, [])
    assert [record["cases"] for record in Lake(box.root / "lake").records("erasures")] == [14]
    for place in ("lake/erasures", "lake/decisions", "ledgers/runs", "release.json", "desk/", "warehouse.duckdb"):
        assert place in log.read_text()


def downloaded(server, bucket, folder):
    shutil.rmtree(folder, ignore_errors=True)
    for key in server.keys(bucket):
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(server.get(f"{bucket}/{key}"))
    return folder


def test_on_s3_another_machine_finishes_an_erasure_and_each_forgets_its_copies(server, bucket, tmp_path):
    settings = f"""
        lake = "s3://{bucket}/lake"
        publish = "s3://{bucket}/analysts"
        s3 = {{ endpoint = "{server.endpoint}", region = "us-east-1" }}
    """
    first = plant(Sandbox(tmp_path / "first"), settings)
    second, third = (first.copy(tmp_path / name) for name in ("second", "third"))
    server.put(f"{bucket}/analysts/reports/morning-2020-01-01.html", f"a page past report.keep: {MARK}")
    before = figures(first)
    places = {"/".join(name.split("/")[:2]) for name in holding(downloaded(server, bucket, tmp_path / "bucket"))}
    assert places >= {
        "lake/decisions",
        "lake/releases",
        "analysts/cases",
        "analysts/reports",
        "analysts/warehouse.duckdb",
    }

    words = ("erase", "--cases", first.root / "ids.txt", "--yes")
    assert Command(first.root, *words, fate=partial(at_commit, 4, ".parquet")).wait() == -signal.SIGKILL
    server.put(f"{bucket}/lake/lease.json", "{}")  # as if it had expired
    second.command("status")
    assert holding(downloaded(server, bucket, tmp_path / "bucket")) == []
    first.command("query", "select 1")
    third.command("worklist")
    for box in (first, second, third):
        assert (holding(box.root), figures(box)) == ([], before)
        box.command("release", "verify", box.json("status")["active_release"])
    third.run()
    assert holding(downloaded(server, bucket, tmp_path / "bucket")) == []
