"""What makes a run rebuild every day, and what a refresh between runs may change."""

from dataclasses import replace
from pathlib import Path

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, review

from reviewdesk.lake import Lake
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.warehouse.planning import plan_build

AS_OF = ("--as-of", "2026-03-08")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("published")).configure(WEEKDAY_SHIFT, audit="rate = 0.5")
    box.adopt()
    box.write("scores/a.csv", [case(number, confidence=0.5 + number / 40) for number in range(20)])
    box.write("reviews/a.csv", [review(number) for number in range(0, 20, 2)])
    box.run(*AS_OF)
    return box


@pytest.mark.parametrize(
    ("rebuilt", "files"),
    [
        ("every day", ["sql/cases.sql", "macros/labels.sql", "sums/label_days.sql", "contracts/cases.py"]),
        ("every day", ["warehouse/inputs.py", "database.py", "lake/datasets.py", "scoring/policy.py"]),
        ("no day", ["alerts/tables.py", "stats/queue.py", "queries/alerts/counts.sql"]),
        (None, ["queries/worklist.sql", "warehouse/access.py", "warehouse/published_copy.py", "cli/common.py"]),
    ],
)
def test_only_a_change_to_the_code_that_builds_the_kept_rows_rebuilds_history(published, monkeypatch, rebuilt, files):
    project, read = Project(published.root), Path.read_text
    run = replace(last_run(Lake(project.lake)), run=2)
    for file in files:
        monkeypatch.setattr(Path, "read_text", lambda path, *how, file=file: read(path, *how) + " " * path.match(file))
        plan = plan_build(project, run, rebuild=False)
        assert (plan and ("no day" if plan.base else "every day")) == rebuilt, file


@pytest.mark.slow
def test_the_settings_that_rebuild_no_day_give_the_tables_of_a_rebuild(published, tmp_path):
    desk = "[desk]\nmax_backlog = 1\ncases_per_reviewer_hour = 3"
    box = published.copy(tmp_path / "copy").configure(f"policy.max_risk = 0.3\n{desk}", audit="rate = 0.1")
    assert box.run(*AS_OF)["days_rebuilt"] == 0
    kept = box.tables()
    box.run(*AS_OF, "--rebuild")
    assert box.tables() == kept


def test_a_new_release_is_published_at_once_without_a_run_a_new_file_or_a_retraction(published, tmp_path):
    box = published.copy(tmp_path / "copy")
    before = box.lasting()
    box.retract("reviews/a.csv")
    box.write("scores/b.csv", [case("new")])
    box.adopt(0.8)
    assert box.rows("select threshold from releases order by event") == [(0.9,), (0.8,)]
    assert box.lasting() | {"releases": None} == before | {"releases": None}
    assert box.rows("select run, status, days_rebuilt from runs") == [(1, "published", 1)]
    box.run(*AS_OF)
    assert box.row("select count(*), sum(reviewers) from cases") == (21, 0)
