"""Whenever a command dies or its disk fails, analysts see a whole warehouse, and the next run ends as a clean one."""

import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from doomed import Command, at_commit, disk_full_at, leftovers, survivors, unprivileged

from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches, read_retracted
from reviewdesk.project import Project

KILLED = -signal.SIGKILL


def assert_recovers(box, night, alerts=()):
    box.run(*night.AS_OF)
    assert box.lasting() | {"alerts": []} == night.after
    assert box.rows("select kind, resolved_on is not null from alerts") == [(kind, True) for kind in alerts]
    assert leftovers(box.root) == []


@pytest.mark.slow
def test_the_night_under_test_changes_the_tables_that_a_crash_could_mix(night):
    changed = {name for name in night.after if night.after[name] != night.before[name]}
    assert changed >= {"cases", "batches", "quarantine", "daily_coverage", "unmatched_labels", "restatements"}


@pytest.mark.slow
def test_a_run_killed_at_any_commit_point_leaves_the_old_warehouse_or_the_new(night, tmp_path):
    points = []
    for number in count(1):
        box = night.copy(tmp_path / str(number))
        command = Command(box.root, "run", *night.AS_OF, fate=partial(at_commit, number))
        if (status := command.wait()) != KILLED:
            break
        assert box.lasting() == (night.after if "warehouse.duckdb" in points else night.before), command.output
        points.append(command.output.rpartition(f"stopped before {box.root}/")[2].strip())
        assert_recovers(box, night)

    assert status == 0, command.output
    folders = [point.rpartition("/")[0] or point for point in points]
    commits = ["lake/decisions", "lake/quarantine", "lake/ledgers/batches", "warehouse.duckdb", "lake/ledgers/runs"]
    assert [folder for folder in folders if folder in commits] == commits


@pytest.mark.slow
def test_a_killed_run_leaves_no_process_and_no_lock(night, tmp_path):
    box = night.copy(tmp_path / "project")
    command = [sys.executable, "-m", "reviewdesk", "run", "--project", box.root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as run:
        assert run.stderr.readline().startswith(b"Reading")
        assert Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()  # the suites' process
        run.kill()
    assert Command(box.root, "retract", "unknown").wait() == 2  # which takes the lock first
    assert survivors(run.pid) == []


@pytest.mark.slow
def test_a_promotion_killed_at_any_commit_point_is_whole_or_absent_and_a_run_shows_it(night, tmp_path):
    start = night.clean.copy(tmp_path / "start")
    other, tables = start.adopt(0.8), start.lasting()
    for number, active in [(1, other), (2, night.release)]:
        box = start.copy(tmp_path / str(number))
        assert Command(box.root, "release", "promote", night.release, fate=partial(at_commit, number)).wait() == KILLED
        assert (box.json("status")["active_release"], box.lasting()) == (active, tables)
        box.run(*night.AS_OF) if active == night.release else box.command("release", "promote", night.release)
        assert box.rows("select action, release, active from releases order by event")[1:] == [
            ("adopt", other, False),
            ("promote", night.release, True),
        ]
        assert box.lasting() | {"releases": None} == tables | {"releases": None}
        assert leftovers(box.root) == []
    assert Command(start.root, "release", "promote", night.release, fate=partial(at_commit, 3)).wait() == 0


@pytest.mark.parametrize("before", [True, False])
def test_a_killed_retraction_is_whole_or_absent_and_can_be_repeated(night, tmp_path, before):
    box = night.clean.copy(tmp_path / "project")
    batch = box.value("select batch from batches where file = 'inbox/scores/b.csv'")
    assert Command(box.root, "retract", batch, fate=partial(at_commit, 1, before=before)).wait() == KILLED
    lake = Lake(box.root / "lake")
    assert read_retracted(lake) == (set() if before else {batch})
    assert box.lasting() == night.after
    box.command("retract", batch)
    assert [record["batch"] for record in lake.records("retractions")] == [batch]
    assert leftovers(box.root) == []


@pytest.mark.slow
def test_of_two_runs_at_once_one_works_and_the_other_says_so_and_waits(night, tmp_path):
    box = night.copy(tmp_path / "project")
    first = Command(box.root, "run", *night.AS_OF, fate=partial(at_commit, 1, ".parquet", sent=signal.SIGSTOP))
    try:
        wait_for(first, "stopped before")
        second = Command(box.root, "run", *night.AS_OF)
        wait_for(second, f"Another reviewdesk command is writing to {box.root}. Waiting for it.")
        assert box.json("status")["cases"] == 20
    finally:
        os.kill(first.process.pid, signal.SIGCONT)
    assert (first.wait(), second.wait()) == (0, 0)
    assert "Nothing new" in second.output
    assert box.lasting() == night.after


def test_two_projects_that_name_one_lake_take_turns(night, tmp_path):
    one, other = (night.copy(tmp_path / name) for name in ("one", "other"))
    lake = (one.root / "lake").rename(tmp_path / "lake")
    for box in (one, other):
        box.configure(f'lake = "{lake}"')
    with Project(one.root).lock():
        command = Command(other.root, "retract", read_batches(Lake(lake))[0].batch)
        wait_for(command, f"is writing to {lake}. Waiting")
        assert read_retracted(Lake(lake)) == set()
    assert command.wait() == 0


def wait_for(command, words):
    deadline = time.monotonic() + 120
    while words not in command.output:
        assert command.process.is_alive(), command.output
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_fails_plainly(box, night, fate, *words):
    command = Command(box.root, "run", *night.AS_OF, fate=fate)
    assert command.wait() == 1, command.output
    message = command.output.splitlines()[-1]
    assert "Traceback" not in command.output
    assert all(word in message for word in (str(box.root), "Nothing is lost", *words)), command.output
    assert box.lasting() == night.before


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_nothing(night, tmp_path):
    box = night.copy(tmp_path / "project")
    assert_fails_plainly(box, night, partial(disk_full_at, 2_000), "lake/decisions", "Free some space")
    assert_fails_plainly(box, night, partial(disk_full_at, 100_000), "Free some space")  # at the warehouse's file
    assert "Free some space" in box.json("status")["last_run"]["message"]
    assert_recovers(box, night, ["run_failed"])


@pytest.mark.slow
def test_a_read_only_folder_is_named_and_loses_nothing(night, tmp_path):
    box = night.copy(tmp_path / "project")
    for name in (".reviewdesk", "lake/decisions", "lake/ledgers/batches", ".reviewdesk/versions", "."):
        (box.root / name).chmod(0o555)
        assert_fails_plainly(box, night, unprivileged, name.removeprefix("."), "permission denied")
        (box.root / name).chmod(0o755)
    assert_recovers(box, night, ["run_failed"])
