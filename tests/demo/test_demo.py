"""The whole demo, once, at a small size."""

import json
import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import reviewdesk
from reviewdesk.cli import main
from reviewdesk.demo import example_project, owned_files
from reviewdesk.errors import UsageError

DOCS = Path(__file__).parents[2] / "docs"
SMALL = example_project.Size(
    80, 120, training_steps=150, captures=20, days=10, cases_per_day=25, nights=(7, 1, 0), build_night=1
)


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The command's JSON. The folder held an earlier demo, which was killed half way."""
    root = tmp_path_factory.mktemp("demo") / "a demo"
    owned_files.start(root)
    (root / "inbox/receipts/demo-stale.csv").write_text("case_id,rec")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(example_project, "build", partial(example_project.build, size=SMALL))
        result = invoke("demo", "--project", root, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def rows(demo):
    with reviewdesk.connect(demo["project"]) as warehouse:
        warehouse.execute(f"create temp view reviews as from '{demo['project']}/lake/reviews/*.parquet'")
        yield lambda query: warehouse.execute(query).fetchall()


def test_the_traffic_ends_yesterday_and_every_file_is_stored(demo, rows):
    [(first, last, days)] = rows("select min(day), max(day), count(*) from daily_coverage where cases > 0")
    assert (days, last - first) == (10, timedelta(days=9))
    assert last == (datetime.now(UTC) - timedelta(days=1)).date() or datetime.now(UTC).hour == 0
    assert set(rows("select kind, status from batches")) == {
        (kind, "stored") for kind in ("receipts", "scores", "reviews", "outcomes", "roster")
    }


def test_no_receipt_of_the_traffic_was_labelled(demo, rows):
    labelled = set(pq.read_table(f"{demo['project']}/lake/populations")["receipt_id"].to_pylist())
    assert len(labelled) == 80
    assert not labelled & {receipt for (receipt,) in rows("select receipt_id from cases")}


def test_the_night_of_images_has_its_two_fallbacks_and_three_bad_rows(rows):
    fallbacks = rows("select reason, count(*) from cases where confidence is null group by 1 order by 1")
    assert fallbacks == [("missing_image", 1), ("unreadable_image", 1)]
    assert rows("select count(*) from quarantine group by reason") == [(1,)] * 3


def test_a_capture_gets_the_same_scores_in_the_log_as_when_it_comes_as_an_image(rows):
    gaps = rows("""
        select abs(logged.confidence - scored.confidence)
        from cases as logged join cases as scored using (image)
        where scored.day = (select max(day) from cases) and logged.day < scored.day
    """)
    assert max(gaps)[0] < 0.02  # a release may score at a lower precision


def test_reviewers_work_only_referrals_and_audits_that_have_reached_the_desk_and_only_in_staffed_hours(rows):
    reviews = rows("""
        select distinct decision, started_at >= arrived_at, capacity >= completed, reviewer like 'reviewer-_'
        from reviews join cases using (case_id) asof join hourly_queue on finished_at >= hour
    """)
    assert sorted(reviews) == [("accept", True, True, True), ("review", True, True, True)]


def test_the_checked_days_are_a_census_and_audits_make_a_sample_of_the_rest(demo):
    assert [demo[days]["devices"][-1]["basis"] for days in ("checked_days", "all_days")] == ["census", "sample"]


def test_it_builds_from_production_without_promoting_and_ends_with_a_hold_on_the_darkened_device(demo):
    status = json.loads(invoke("status", "--project", demo["project"], "--json").stdout)
    built = demo["production_build"]["result"]
    assert (built["source"], Path(built["report"]).is_file()) == ("production", True)
    assert (status["active_release"], [hold["device"] for hold in status["holds"]]) == (demo["release"], ["phone-b"])


QUESTIONS = re.findall(r"^-- (.*?\?).*?\n(.*?);", (DOCS / "analysts.md").read_text(), re.M | re.S)


@pytest.mark.parametrize("query", dict(QUESTIONS).values(), ids=dict(QUESTIONS))
def test_each_analysts_question_has_an_answer(demo, query):
    assert len(QUESTIONS) >= 10
    assert json.loads(invoke("query", query, "--project", demo["project"], "--json").stdout)


def test_it_says_what_is_generated_and_its_next_commands_run(demo, monkeypatch):
    monkeypatch.setattr(example_project, "build", lambda *_: dict(demo))
    text = invoke("demo", demo["project"]).stdout
    assert "labels, devices, traffic and reviewers are generated" in text
    assert "old-kiosk" in text
    assert f"report: {demo['project']}/reports/index.html\n" in text
    invite, serve = (shlex.split(line)[1:] for line in text.splitlines()[-2:])
    assert invoke(*invite).stdout.startswith("http://127.0.0.1:8700/join#")
    assert serve == ["desk", "serve", "--project", str(demo["project"])]
    assert Path(demo["morning_report"]).is_file()
    for command in text.partition("Look next:\n")[2].partition("\n\n")[0].splitlines() or pytest.fail("no commands"):
        assert invoke(*shlex.split(command)[1:]).exit_code == 0


def test_a_finished_demo_may_be_replaced(demo, tmp_path):
    shutil.copytree(demo["project"], tmp_path / "copy", symlinks=True)
    owned_files.start(tmp_path / "copy")
    assert {path.name for path in (tmp_path / "copy").iterdir()} == {owned_files.MARKER, "reviewdesk.toml", "inbox"}


def test_a_folder_that_is_no_demo_is_refused(box):
    result = invoke("demo", box.root)
    assert (result.exit_code, "not an earlier demo" in result.stderr) == (2, True)
    assert (box.root / "reviewdesk.toml").exists()


@pytest.mark.parametrize("name", ["notes.txt", "inbox/scores/mine.csv", "images/mine.jpg", "reviewdesk.toml"])
def test_an_earlier_demo_with_something_of_the_users_in_it_is_left_alone(tmp_path, name):
    owned_files.start(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=name):
        owned_files.start(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_demo_whose_lake_holds_the_users_rows_is_left_alone(tmp_path):
    owned_files.start(tmp_path / "demo")
    row = {"case_id": 1, "receipt_id": 1, "device": "d", "label": "blurred", "predicted_class": "blurred"}
    owned_files.write_csv(tmp_path / "mine.csv", [row | {"confidence": 1}])
    invoke("split", tmp_path / "mine.csv", "--project", tmp_path / "demo")
    with pytest.raises(UsageError, match=r"mine\.csv"):
        owned_files.start(tmp_path / "demo")


def test_a_setting_in_the_environment_cannot_point_the_demo_at_a_real_lake(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_LAKE", str(tmp_path / "real"))
    monkeypatch.chdir(tmp_path)
    assert "REVIEWDESK_LAKE would override" in invoke("demo").stderr
    assert not list(tmp_path.iterdir())
