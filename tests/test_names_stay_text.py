"""One project whose classes, slice, devices, reviewer, cases and files all have names that could pass for code."""

import csv
import io

import openpyxl
import pytest
import stripes
from sandbox import WEEKDAY_SHIFT, Sandbox, case, review

from reviewdesk.demo.owned_files import write_csv


def named(what):
    """A formula, a way out of a folder, both quotes, markup, the end of a script, and a template."""
    return f"=1+{what}/../../../it's \"</script><img src=x onerror=alert(1)>{{{{7*7}}}}"


CLEAN, SMEARED, SLICE, DEVICE, REVIEWER = map(named, ("clean", "smeared", "slice", "device", "reviewer"))
FILE = '=it\'s "a" <img src=x> [*]..csv'
RED = "\x1b[31m"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("names") / "it's a project")
    settings = f"slices = ['''{SLICE}''']\n{stripes.SETTINGS}\n[policy]\nmax_risk = 0.4\n{WEEKDAY_SHIFT}"
    box.configure(settings, [CLEAN, SMEARED])
    labels = [CLEAN, SMEARED] * 30 + [SMEARED] * 3  # the model misses the last three
    rows = [
        stripes.page(box.root, f"p{n}", n % 2 and n < 60, case_id=named(n), label=label, device=DEVICE, population="")
        for n, label in enumerate(labels)
    ]
    write_csv(box.root / FILE, rows)
    box.printed = box.command("split", box.root / FILE, "--shares", "30,40,30").output
    stripes.adopt(box, stripes.ReadsSmear())

    more = {"predicted": CLEAN, "device": DEVICE, SLICE: named("value") + RED, "image": named("image")}
    log = [case(named(n), confidence=0.95 if n % 2 else 0.6, label=SMEARED * (n % 2), **more) for n in range(20)]
    log += [case(day, f"2026-01-{day}", predicted=CLEAN) for day in range(10, 22)]  # so that the device is new
    box.write(f"scores/{FILE}", log)
    box.write(f"reviews/{FILE}", [review(named(0), SMEARED, REVIEWER, "2026-03-02 12:00")])
    box.write(f"outcomes/{FILE}", f"case_id,{RED}\n1,2\n")  # to be refused
    for words, exits in [
        (("run", "--as-of", "2026-03-03"), 3),
        (("release", "build", "--model", box.root / "model.pt2", "--revision", named("revision")), 0),
        (("explain", "--right", 6, "--patch", 8, "--stride", 8, "--draws", 2), 0),
        (("status",), 0),
        (("alerts", "list"), 0),
        (("query", "from referral_by_slice"), 0),
    ]:
        box.printed += box.command(*words, exits=exits).output
    return box


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("index", [CLEAN, SMEARED, DEVICE, REVIEWER, FILE, named(1)]),
        ("release-*", [CLEAN, SMEARED, DEVICE]),
        ("explain-*", [SMEARED, DEVICE]),
    ],
)
def test_a_page_shows_them_as_they_are(project, browser, page, names):
    seen = browser.open(next(project.root.glob(f"reports/{page}.html")))
    text = seen.page.text_content("body")
    assert [name for name in names if name not in text] == []
    assert (seen.outside, seen.errors, seen.page.locator("[onerror], img[src=x]").count()) == ([], [], 0)


def test_the_terminal_shows_them_as_they_are_but_for_control_characters(project):
    assert all(name in project.printed for name in (CLEAN, SMEARED, SLICE, DEVICE, FILE, r"\x1b[31m"))
    assert RED not in project.printed


def test_no_file_is_named_after_them(project):
    assert list(project.root.parent.iterdir()) == [project.root]
    assert {path.name for path in project.root.rglob("*") if {"=", "<"} <= set(path.name)} == {FILE}
    assert not list(project.root.rglob("*1+*"))


def test_a_notification_is_plain_text_and_the_query_in_it_finds_rows(project, hook):
    project.run("--as-of", "2026-03-04", exits=3)
    told = " ".join(message["message"] for message in hook.messages)
    assert (FILE in told, DEVICE in told, RED in told) == (True, True, False)
    for alert in project.json("alerts", "list"):
        assert project.json("query", alert["query"])


def test_a_worklist_holds_no_formula(project):
    worklist = ("worklist", "--reviewer", REVIEWER, "--format")
    cells = [cell for row in csv.reader(io.StringIO(project.command(*worklist, "csv").stdout)) for cell in row]
    assert f"'{named(2)}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    sheet = openpyxl.load_workbook(io.BytesIO(project.command(*worklist, "xlsx").stdout_bytes)).active
    assert {cell.data_type for row in sheet for cell in row if str(cell.value).startswith("=")} == {"s"}
