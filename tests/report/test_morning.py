"""The morning report, on a month whose story is known: the kiosk collapses on day 24, and is mended on day 27."""

import errno
import html
import json
import os
import re
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from browser import DESKTOP
from page_text import words
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review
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
        put(box, f"scores/{days[0]}", cases.append_column("label", pa.array(labels)))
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
    assert seen.page.locator(".tiles").bounding_box()["y"] < 600

    assert "out of date" not in seen.text
    seen.page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=33))
    seen.page.reload()
    assert "This page is out of date" in seen.text


COVERED = """charts => charts.filter(chart => {
    const [legend, plot, whole] = [chart.querySelector(".legend"), chart.querySelector(".nsewdrag"), chart]
        .map(each => each?.getBoundingClientRect());
    return legend?.bottom > plot.top + 1 || plot.right > whole.right || plot.bottom > whole.bottom;
}).length"""


@pytest.mark.slow
def test_no_legend_covers_a_chart_when_a_phone_is_turned_or_prints_and_charts_follow_the_dark_theme(built, browser):
    seen = browser.open(index(built), 390, theme="dark")
    charts, drawn = seen.page.locator(".chart"), "each => each.dataset.width == each.clientWidth"

    def colours():
        text = seen.page.locator(".chart text").first.evaluate("text => getComputedStyle(text).fill")
        paper = seen.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return [sum(map(int, re.findall(r"\d+", colour))) > 384 for colour in (text, paper)]

    assert colours() == [True, False]
    for width in (844, 390):
        seen.page.set_viewport_size({"width": width, "height": 800})
        seen.page.wait_for_function(f"[...document.querySelectorAll('.chart')].every({drawn})")
        assert charts.evaluate_all(COVERED) == 0
    seen.page.set_viewport_size({"width": 720, "height": 800})  # a sheet of A4
    seen.page.evaluate("dispatchEvent(new Event('beforeprint'))")
    seen.page.emulate_media(media="print")
    assert charts.evaluate_all(f"charts => charts.every({drawn})")
    assert (charts.evaluate_all(COVERED), colours()) == (0, [False, True])


def test_each_figure_on_the_page_is_the_one_in_the_tables_and_the_commands(month):
    month.run("--as-of", day(32))
    page, status = words(index(month)), month.json("status")["last_night"]
    accepted, errors = month.row(
        f"select count(*), count_if(is_error) from cases where decision = 'accept' and day >= '{day(18)}'"
    )
    assert month.risk("risk", day(18), day(31)) == (pytest.approx(errors / accepted),)
    assert f"that are wrong {errors / accepted:.2%} From 20 Mar to 2 Apr." in page
    assert f"From 20 Mar to 2 Apr, {accepted:,} cases were accepted" in page
    assert f"{errors} accepted cases got a label that contradicts" in page
    (at_most,) = set(re.findall(r"(?:Risk|It) is at most ([\d.]+%)", page + month.command("report").stdout))
    assert page.count(f"is at most {at_most}") >= 3  # the verdict, the tile, and the one class

    taken, cases = month.row(f"select count_if(decision = 'accept'), count(*) from cases where day = '{day(31)}'")
    assert status["coverage"] == month.value(f"select coverage from daily_coverage where day = '{day(31)}'")
    assert status["coverage"] == pytest.approx(taken / cases)
    assert f"without review {taken / cases:.1%} as usual Of {cases:,} cases" in page
    assert f"accepted {taken:,} of {cases:,} cases, and {cases - taken:,} went to the desk" in page

    referred = month.value(f"select count(*) from cases where decision = 'review' and day >= '{day(25)}'")
    assert f"came in {referred / 30:.1f} enough From 27 Mar to 2 Apr. The roster had 80.0." in page
    assert f"asked for {referred:,} reviews" in page
    assert f"{referred / 30:.1f}" in month.command("staff", "--days", 7).stdout


def test_the_cases_waiting_are_one_number_on_the_page_in_its_chart_in_status_and_on_the_worklist(box):
    box.configure(f"[desk]\nmax_wait_hours = 24\n{WEEKDAY_SHIFT}").adopt()
    old = [case(f"old-{n}", "2026-03-02 10:30", confidence=0.5) for n in range(3)]
    box.write("scores/a.csv", [*old, *(case(n, "2026-03-03 20:00", confidence=0.5) for n in range(2))])
    box.write("scores/b.csv", [case("this morning", "2026-03-04 01:00", confidence=0.5)])
    box.write("reviews/a.csv", [review("old-0", finished_at="2026-03-02 12:00")])
    box.run("--as-of", "2026-03-04T02:00")

    assert "faces now 5 late 2 have waited over 24 hours" in words(index(box))
    assert box.json("status")["last_night"]["open_cases"] == len(box.json("worklist")) == 5
    chart = json.loads(
        html.unescape(re.search(r'Cases waiting, hour by hour." data-figure="(.*?)"', text(index(box)))[1])
    )
    assert chart["data"][0]["y"][-1] == 5
    assert [(mark["x0"], mark["x1"]) for mark in chart["layout"]["shapes"]] == [
        ("2026-03-03T10:00:00", "2026-03-04T02:00:00")
    ]


@pytest.mark.slow
def test_a_hold_is_on_the_page_and_its_effect_is_not_passed_off_as_usual(month):
    month.run("--as-of", day(32))
    month.command("hold", "add", "--device", "kiosk", "--note", "a <new> lens")
    month.run("--as-of", day(32))
    assert re.search(r"Hold 1 on .*kiosk.*a <new> lens", words(index(month)))
    cases = log([32], 1200, lambda _: {HOSTILE: (0.1, 0.9)})
    put(month, "scores/held", cases)
    month.run("--as-of", day(33))
    confident = cases["confidence"].to_numpy() > 0.91
    accepted = confident & (cases["device"].to_numpy() != "kiosk")
    page = words(index(month))
    assert f"{accepted.mean():.1%} hold Of 1,200 cases on 3 Apr." in page
    assert f"With no hold it would be {confident.mean():.1%}" in page


def test_a_past_morning_counts_no_later_file_and_says_which_figures_are_later(month):
    month.write("scores/bad.csv", [case("late", f"{day(32)} 10:00"), case("", f"{day(32)} 10:00")])
    month.run("--as-of", day(33))
    assert "quarantine: 1." in words(index(month))
    page = words(month.root / month.json("report", "--day", day(25))["report"])
    for phrase in ("quarantine: 0.", "all that is known now", "Open since 26 Mar. By its end on", "Cases that waited"):
        assert phrase in page
    assert "What to do" not in page


@pytest.mark.slow
def test_pages_link_to_their_neighbours_and_never_to_one_that_is_gone(month):
    def links(on):
        row = re.search(r'<nav aria-label="Pages".*?</nav>', text(month.root / f"reports/morning-{day(on)}.html"))[0]
        return [link.removeprefix("morning-").removesuffix(".html") for link in re.findall(r'href="(.*?)"', row)]

    always = ["index", "http://127.0.0.1:8700"]
    assert links(9) == [str(day(31)), *always]
    month.configure(f"{WEEKDAY_SHIFT}\n[report]\nkeep = 2").command("report", "--day", day(20))
    assert (links(20), links(31)) == ([str(day(9)), str(day(31)), *always], [str(day(20)), *always])
    assert f"morning-{day(20)}.html" in text(index(month))
    month.run("--as-of", day(33))  # a page that only gained a link does not count as newly written
    assert (links(20), links(32)) == ([str(day(32)), *always], [str(day(20)), *always])


@pytest.mark.parametrize(("on", "verdict"), [(5, "not_enough_evidence"), (23, "fine"), (24, "act"), (26, "act")])
def test_a_past_day_has_its_own_verdict_and_the_incidents_open_then(month, on, verdict):
    before = words(index(month)).partition("Morning report")[2]
    page = month.json("report", "--day", day(on))
    assert (page["verdict"], page["day"]) == (verdict, str(day(on)))
    assert ("photos, down from" in text(month.root / page["report"])) == (verdict == "act")
    assert words(index(month)).endswith(before)


def test_the_risk_of_a_new_release_is_not_taken_from_the_days_of_the_old(month):
    assert "From 12 Mar to 14 Mar. It" in words(month.root / month.json("report", "--day", day(12))["report"])


def test_a_page_names_the_release_that_decided_its_day_and_not_one_made_active_since(box):
    old = box.adopt(0.8)
    box.write("scores/a.csv", [case(1)])
    box.run("--as-of", "2026-03-03")
    new = box.adopt(0.9)
    box.run("--as-of", "2026-03-03")
    assert f"decided by release {old} (uncertified)" in text(index(box))
    assert new not in text(index(box))


@pytest.mark.parametrize("on", [-1, 32])
def test_a_day_with_no_report_is_refused_with_those_that_have_one(built, on):
    assert f"from {day(0)} to {day(31)}" in built.command("report", "--day", day(on), exits=2).stderr


def test_a_failed_run_takes_fine_off_the_page_until_one_succeeds_and_a_quiet_one_writes_nothing(month):
    def verdict():
        return text(index(month)).partition('id="verdict">')[2].partition("</section>")[0]

    month.run("--as-of", day(32))  # in its new place
    written = index(month).stat()
    assert month.run("--as-of", day(32))["status"] == "unchanged"
    month.run("--as-of", "soon", exits=2)
    assert (index(month).stat().st_mtime_ns, "Fine" in verdict()) == (written.st_mtime_ns, True)

    (month.root / "lake").rename(month.root / "unmounted")
    month.run("--as-of", day(32), exits=1)
    assert "Act" in verdict()
    assert "holds no lake" in verdict()
    assert "from the last run that published" in verdict()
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
    for phrase in ("And 488 more", "And 88 more", "this day has not ended", "refused.csv was refused", "▲ Act"):
        assert phrase in seen.text
