"""The morning report, on a month whose story is known: the kiosk collapses on day 24, and is mended on day 27."""

import errno
import os
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from browser import DESKTOP
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome
from scored_logs import day, log, put

from reviewdesk.errors import ReviewdeskError
from reviewdesk.flows import nightly
from reviewdesk.report.morning import rendering

HOSTILE = "<script>alert(1)</script>"
WRONG = 300  # one case in so many


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Every case has a label. The release changes on day 10."""
    box = Sandbox(tmp_path_factory.mktemp("morning") / "a project").configure(WEEKDAY_SHIFT)

    def story(index):
        return {HOSTILE: (0.1, 0.9), "kiosk": (0.1, 0.3 if 24 <= index < 27 else 0.8)}

    for threshold, days in ((0.9, range(10)), (0.91, range(10, 32))):
        box.adopt(threshold)
        cases = log(days, 1200, story)
        labels = np.where(np.arange(len(cases)) % WRONG == 0, "blurred", "readable")
        cases = cases.append_column("label", pa.array(labels))
        put(box, f"scores/{days[0]}", cases.append_column("image", pa.repeat("../../photos/a #1?.jpg", len(cases))))
        box.run("--as-of", day(days[-1] + 1))
    return box


@pytest.fixture
def month(built, tmp_path):
    box = Sandbox(tmp_path / "copy")
    shutil.rmtree(box.root)
    shutil.copytree(built.root, box.root, symlinks=True)
    return box


def index(box):
    return box.root / "reports/index.html"


def text(path):
    return path.read_text().partition("<script>")[0]


def test_a_run_writes_one_file_under_two_names_and_says_where(built):
    assert index(built).samefile(built.root / f"reports/morning-{day(31)}.html")
    assert f"Morning report: {index(built)}" in built.command("status").stdout


@pytest.mark.slow
def test_the_page_opens_offline_on_a_phone_with_its_charts_drawn_and_users_text_as_text(built, browser):
    seen = browser.open(index(built))
    assert (seen.errors, seen.outside, len(seen.charts), seen.scrolls_sideways) == ([], [], 8, False)
    assert HOSTILE in seen.text
    assert any(label.startswith("<script>") for label in seen.charts[1])
    assert seen.page.locator("script").count() == 1
    assert "adopted" in seen.charts[0]
    assert f"was adopted on {day(10):%-d\N{NO-BREAK SPACE}%b}" in seen.text

    assert "Fine" in seen.page.inner_text("#verdict")
    assert seen.page.locator(".tiles").bounding_box()["y"] < 400
    accepted, errors = built.row(
        f"select count(*), count_if(is_error) from cases where decision = 'accept' and day >= '{day(18)}'"
    )
    referred = built.value(f"select count(*) from cases where decision = 'review' and day >= '{day(25)}'")
    risk, _, hours, _ = seen.page.locator(".tiles dd").all_inner_texts()
    assert risk.startswith(f"{errors / accepted:.2%}")
    assert hours.split()[:5] == [f"{referred / 30:.1f}", "enough", "Against", "80.0", "rostered,"]

    link = seen.page.locator("td a").first.evaluate("link => link.href")
    assert link == (built.root / "photos/a #1?.jpg").as_uri()
    assert not seen.page.locator("img").count()

    assert "out of date" not in seen.text
    seen.page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=33))
    seen.page.reload()
    assert "This page is out of date" in seen.text


@pytest.mark.parametrize(("on", "verdict"), [(5, "not_enough_evidence"), (23, "fine"), (24, "act"), (26, "act")])
def test_a_past_day_has_its_own_verdict_and_the_incidents_open_then(month, on, verdict):
    before = index(month).read_bytes()
    page = month.json("report", "--day", day(on))
    assert (page["verdict"], page["day"]) == (verdict, str(day(on)))
    assert ("photos, down from" in text(month.root / page["report"])) == (verdict == "act")
    assert index(month).read_bytes() == before


def test_the_risk_of_a_new_release_is_not_taken_from_the_days_of_the_old(month):
    page = text(month.root / month.json("report", "--day", day(12))["report"])
    assert "Risk, 12\N{NO-BREAK SPACE}Mar to 14\N{NO-BREAK SPACE}Mar" in page


def test_a_page_names_the_release_that_decided_its_day_and_not_one_made_active_since(box):
    old = box.adopt(0.8)
    box.write("scores/a.csv", [case(1)])
    box.run("--as-of", "2026-03-03")
    new = box.adopt(0.9)
    box.run("--as-of", "2026-03-03")
    assert f"release {old} (uncertified)" in text(index(box))
    assert new not in text(index(box))


@pytest.mark.parametrize("on", [-1, 32])
def test_a_day_with_no_report_is_refused_with_those_that_have_one(built, on):
    assert f"from {day(0)} to {day(31)}" in built.command("report", "--day", day(on), exits=2).stderr


def test_a_failed_run_takes_fine_off_the_page_until_one_succeeds_and_a_quiet_one_writes_nothing(month):
    def verdict():
        return text(index(month)).partition('id="verdict">')[2].partition("</div>")[0]

    month.run("--as-of", day(32))  # in its new place
    written = index(month).stat()
    assert month.run("--as-of", day(32))["status"] == "unchanged"
    month.run("--as-of", "soon", exits=2)
    assert (index(month).stat().st_mtime_ns, "Fine" in verdict()) == (written.st_mtime_ns, True)

    (month.root / "lake").rename(month.root / "unmounted")
    month.run("--as-of", day(32), exits=1)
    assert "Act" in verdict()
    assert "holds no lake" in verdict()
    assert "Fine" in text(month.root / f"reports/morning-{day(31)}.html")
    shutil.rmtree(month.root / "lake", ignore_errors=True)
    (month.root / "unmounted").rename(month.root / "lake")
    assert month.run("--as-of", day(32))["status"] == "unchanged"
    assert "Fine" in verdict()


def test_writing_the_report_again_does_not_hide_a_failed_run_even_with_no_warehouse(month, box, monkeypatch):
    def fail(*_):
        raise ReviewdeskError("The <disk> is gone.")

    monkeypatch.setattr(nightly, "plan_build", fail)
    for project in (box, month):
        project.run("--as-of", day(33), exits=1)
        assert project.json("report")["verdict"] == "act"
    month.command("report", "--day", day(31))
    for project in (box, month):
        assert "The &lt;disk&gt; is gone." in text(index(project))


def test_a_page_that_cannot_be_written_undoes_nothing_and_the_next_run_writes_it_and_drops_the_oldest(
    month, monkeypatch
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    month.configure(f"{WEEKDAY_SHIFT}\n[report]\nkeep = 2")
    for name in ("morning-notes.html", "release-1.html"):
        (month.root / "reports" / name).touch()
        os.utime(month.root / "reports" / name, (0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(rendering, "write_page", full)
        result = month.command("run", "--as-of", day(33))
    assert "Published" in result.stdout
    assert "No space left" in result.stderr
    assert not index(month).exists()

    assert month.run("--as-of", day(33))["status"] == "unchanged"
    kept = {"index", "morning-notes", "release-1", f"morning-{day(31)}", f"morning-{day(32)}"}
    assert {path.stem for path in (month.root / "reports").iterdir()} == kept


def test_an_empty_project_has_a_page_that_says_so(box):
    assert "reviewdesk run" in box.command("report", exits=2).stderr
    assert box.run()["report"] == str(index(box))
    assert "Not enough evidence" in text(index(box))
    assert "There is no case yet" in text(index(box))


def test_a_day_on_which_nothing_could_be_scored_has_no_risk_and_is_not_fine(box):
    box.configure('timezone = "Asia/Kolkata"').adopt()
    box.write("scores/a.csv", [case(1, confidence="", predicted="")])
    box.run("--as-of", "2026-03-03")
    assert "Monday 2 March 2026" in text(index(box))
    assert "No case was accepted, so there is no risk to measure." in text(index(box))


@pytest.mark.slow
def test_a_hundred_classes_and_five_hundred_devices_make_a_short_page(box, browser):
    box.configure(classes=[f"class {number}" for number in range(100)]).adopt()
    names = [(f"class {number % 100}", f"{'terminal-' * 8}{number % 500:03}") for number in range(3000)]
    box.write("scores/a.csv", [case(n, predicted=name, device=device) for n, (name, device) in enumerate(names)])
    box.write("outcomes/a.csv", [outcome(n, "class 0") for n in range(3000)])
    box.write("reviews/refused.csv", "nothing,useful\n1,2\n")
    box.run("--as-of", "2026-03-02T18:00", exits=3)

    assert len(text(index(box))) < 100_000
    seen = browser.open(index(box))
    assert (seen.errors, len(seen.charts), seen.scrolls_sideways) == ([], 7, False)
    seen.page.set_viewport_size({"width": DESKTOP, "height": 800})
    for words in ("And 488 more", "And 88 more", "this day has not ended", "refused.csv was refused", "▲ Act"):
        assert words in seen.text


@pytest.mark.parametrize(
    ("image", "endpoint", "link"),
    [
        ("javascript:alert(1)", None, "../javascript%3Aalert%281%29"),
        ("/mnt/a b.jpg", None, "file:///mnt/a%20b.jpg"),
        ("s3://photos/2026/a&b.jpg", "https://s3.example.com", "https://s3.example.com/photos/2026/a%26b.jpg"),
        ("s3://photos/a&b.jpg", None, "https://s3.console.aws.amazon.com/s3/object/photos?prefix=a%26b.jpg"),
    ],
)
def test_an_images_path_becomes_a_link_to_it_and_nothing_else(image, endpoint, link):
    assert rendering.image_link(image, endpoint) == link
