"""Photos on the morning report. Each is one shade of grey, which tells whose it is. The kiosk's darken on day 20."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from page_text import shades
from PIL import Image
from sandbox import Sandbox
from scored_logs import day, log, put

from reviewdesk.project import Project
from reviewdesk.report.page_files import make_index
from reviewdesk.report.redaction import cases_shown, remove_cases

# Case id: its file, its shade, and the logit of the wrong class. Every confidence rounds to 1.
MISTAKES = {"a": ("a #1?.tiff", 100, 50), "b<&>": ("b.png", 120, 90), "c": ("c.jpg", 140, 70), "d": ("lost.jpg", 0, 60)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("photos") / "a project")
    box.configure(f'publish = "{box.root.parent}/published"').adopt()
    (folder := box.root / "photos").mkdir()
    (exif := Image.Exif())[270] = "where it was taken"
    for name, shade in [("light.jpg", 200), ("dark.jpg", 40), *(each[:2] for each in MISTAKES.values() if each[1])]:
        Image.new("L", (3000, 60), shade).save(folder / name, exif=exif)

    cases = log(range(23), 600, lambda index: {"kiosk": (0.3, 0.3 if index >= 20 else 0.8)})
    late = cases["received_at"].to_numpy() >= np.datetime64(day(20))
    dark = late & (cases["device"].to_numpy() == "kiosk")
    cases = cases.append_column("image", pa.array(np.where(dark, f"{folder}/dark.jpg", f"{folder}/light.jpg")))
    noise = np.random.default_rng(0).normal(0, 0.02, len(cases))
    put(box, "scores/log", cases.append_column("brightness", pa.array(np.where(dark, 0.16, 0.78) + noise)))
    wrong = {"received_at": f"{day(15)} 10:00", "device": "phone", "label": "blurred"}
    wrong |= {"logit_blurred": -1, "logit_cut_off": -2}
    box.write(
        "scores/wrong.csv",
        [
            {"case_id": name, "image": folder / file, "logit_readable": logit} | wrong
            for name, (file, _, logit) in MISTAKES.items()
        ],
    )
    box.run("--as-of", day(23))
    return box


def shown(folder):
    return shades((folder / "index.html").read_text(), lambda address: (folder / address).read_bytes())


@pytest.mark.parametrize("folder", ["a project/reports", "published/reports"])
def test_the_links_lead_to_photos_from_before_and_after_and_to_the_mistakes_the_surest_first(built, folder):
    (before, light), (after, dark), *mistakes = shown(built.root.parent / folder).items()
    assert (light, dark, mistakes) == (200, 40, [("b<&>", 120), ("c", 140), ("a", 100)])
    for case_id, is_after in ((before, False), (after, True)):
        assert built.row(f"select device, day >= '{day(20)}' from cases where case_id = '{case_id}'") == (
            "kiosk",
            is_after,
        )


@pytest.mark.slow
def test_a_browser_shows_them_with_both_classes_under_the_cause_and_the_first_step(built, browser):
    seen = browser.open(built.root / "reports/index.html")
    assert (seen.errors, seen.outside, seen.scrolls_sideways) == ([], [], False)
    assert seen.page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [750] * 5
    assert seen.page.inner_text("#verdict p").startswith(
        "kiosk's photos have been darker since 22\N{NO-BREAK SPACE}Mar"
    )
    assert seen.page.locator("#verdict img").count() == 2
    first_step = seen.page.locator("#steps + ol li b").first
    assert ("kiosk" in first_step.inner_text(), first_step.bounding_box()["y"] < 700) == (True, True)
    assert seen.text.count("Model: readable\nLabel: blurred") == 4


def test_an_erased_case_leaves_the_pages_with_its_photo_and_the_others_stay(built, tmp_path):
    box = built.copy(tmp_path / "copy")
    reports, project = box.root / "reports", Project(box.root)
    make_index(reports / f"morning-{day(22)}.html")  # copying the project undid the hard link
    assert set(MISTAKES) < cases_shown(project)
    remove_cases(project, {"b<&>", "d"})
    assert list(shown(reports))[2:] == ["c", "a"]
    assert len(list(reports.glob("photos/*"))) == 4
    assert (reports / "index.html").samefile(reports / f"morning-{day(22)}.html")
    page = (reports / "index.html").read_text().partition("<script>")[0]
    assert [trace for trace in ("b&lt;", "b.png", "lost.jpg") if trace in page] == []


def test_with_photos_off_the_mistakes_are_a_table_and_the_copies_are_deleted(built, tmp_path):
    box = built.copy(tmp_path / "copy")
    shutil.rmtree(box.root / "photos")
    box.configure("[report]\nphotos = false").command("report")
    assert (shown(box.root / "reports"), list(box.root.glob("reports/photos/*"))) == ({}, [])
    assert cases_shown(Project(box.root)) == set(MISTAKES)
