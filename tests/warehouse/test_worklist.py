import csv
import io
import json
from unicodedata import normalize

import openpyxl
import pytest
from sandbox import case, outcome, review

TODAY = ("--as-of", "2026-03-04")


def listed(box, *options):
    return [row["case_id"] for row in box.json("worklist", *options)]


def test_urgent_cases_come_first_then_the_oldest_and_nothing_tells_an_audit(box):
    box.configure("[desk]\nsecond_review_rate = 0", audit="rate = 1").adopt()
    rows = [
        case("late", "2026-03-02 12:00", 0.5, "blurred"),
        case("urgent", "2026-03-03 13:00", 0.5, urgent=True),
        case("urgent audit", "2026-03-02 11:00", urgent=True, image="photos/a.jpg"),
        case("early", "2026-03-02 09:00", 0.5, image="photos/b.jpg"),
        case("expired", "2026-02-01 09:00", 0.5),
        case("just expired", "2026-02-18 05:00", 0.5),
        case("too old to draw", "2026-02-18 05:00"),
        case("done", confidence=0.5),
        case("on a whole day", "2026-03-01 10:00", label="readable"),
    ]
    box.write("scores/a.csv", rows)
    box.write("reviews/a.csv", [review("done")])
    told = box.command("run", "--as-of", "2026-03-04 06:00").stderr
    assert "too old to be drawn for audit (desk.expire_days = 14): 1." in told
    assert "too old to be listed (desk.expire_days = 14): 2." in box.command("worklist").stderr
    assert listed(box) == ["urgent audit", "urgent", "early", "late"]
    assert listed(box, "--limit", 1) == ["urgent audit"]

    blank = dict.fromkeys(["reviewer", "label", "started_at", "finished_at"])
    photos = box.root / "inbox/scores/photos"
    assert box.json("worklist")[::2] == [
        {"case_id": "urgent audit", "image": str(photos / "a.jpg"), **blank},
        {"case_id": "early", "image": str(photos / "b.jpg"), **blank},
    ]
    assert "blurred" not in box.command("worklist").stdout


def test_second_reviews_are_asked_of_someone_else(box):
    box.configure("[desk]\nsecond_review_rate = 0.2", audit="rate = 1").adopt()
    referrals = [str(n) for n in range(500)]
    rows = [case(name, confidence=0.5) for name in [*referrals, "tie", "adjudicated"]]
    box.write("scores/a.csv", [*rows, case("contradicted"), case("open")])
    reviews = [review(name, reviewer="Kim") for name in [*referrals, "tie", "adjudicated"]]
    reviews += [review(name, "blurred", "Αθηνάς") for name in ("tie", "adjudicated", "contradicted")]
    box.write("reviews/a.csv", reviews)
    box.write("outcomes/a.csv", [outcome("adjudicated", source="adjudication")])
    box.run(*TODAY)
    asked = set(listed(box))
    drawn = asked & set(referrals)
    assert 75 < len(drawn) < 125
    assert asked - drawn == {"tie", "contradicted", "open"}
    assert set(listed(box, "--reviewer", " KIM")) == {"contradicted", "open"}
    assert set(listed(box, "--reviewer", normalize("NFD", "Αθηνάς"))) == drawn | {"open"}


def filled_csv(sheet):
    rows = list(csv.DictReader(io.StringIO(sheet.decode("utf-8-sig"))))
    assert not any(cell.startswith(("=", "+", "@", "-")) for row in rows for cell in row.values())
    return [row | ANSWER for row in rows[:-1]] + rows[-1:]


def filled_json(sheet):
    rows = json.loads(sheet)
    return json.dumps([row | ANSWER for row in rows[:-1]] + rows[-1:])


def filled_xlsx(sheet):
    book = openpyxl.load_workbook(io.BytesIO(sheet))
    header, *rows = book.active.rows
    assert all(row[0].data_type == "s" for row in rows)
    for row in rows[:-1]:
        for name, cell in zip(header, row, strict=True):
            if name.value in ANSWER:
                cell.value = ANSWER[name.value]
    book.save(saved := io.BytesIO())
    return saved.getvalue()


ANSWER = {"label": "blurred", "finished_at": "2026-03-03 10:00"}


@pytest.mark.slow
def test_a_filled_sheet_goes_back_as_it_is_and_ids_stay_text(box):
    ids = ["=1+1", "'quoted", "-5", "@sum", "007", "1e5", "reçu"]
    box.configure("[desk]\nsecond_review_rate = 0").adopt()
    box.write("scores/a.csv", [case(name, confidence=0.5) for name in [*ids, "to do"]])
    box.run(*TODAY)
    for form, fill in {"csv": filled_csv, "json": filled_json, "xlsx": filled_xlsx}.items():
        sheet = box.command("worklist", "--format", form, "--reviewer", f"={form}").stdout_bytes
        box.write(f"reviews/sheet.{form}", fill(sheet))
    box.run(*TODAY)
    assert dict(box.rows("select case_id, reviewers from cases")) == dict.fromkeys(ids, 3) | {"to do": 0}
    counts = "select stored, quarantined, unanswered from batches where kind = 'reviews'"
    assert box.rows(counts) == [(len(ids), 0, 1)] * 3
    assert listed(box) == ["to do"]


@pytest.mark.slow
def test_the_prediction_is_shown_on_a_random_share_of_referrals_and_its_pull_is_measured(box):
    box.configure("[desk]\nshow_prediction_rate = 0.5", audit="rate = 1").adopt()
    box.write("scores/a.csv", [case(n, confidence=0.5) for n in range(400)] + [case(f"audit {n}") for n in range(20)])
    box.run(*TODAY)
    sheet = box.json("worklist", "--reviewer", "kim")
    shown = [row for row in sheet if row["prediction"]]
    hidden = [row for row in sheet if not row["prediction"] and row["case_id"].isdigit()]
    assert 170 < len(shown) < 230
    assert all(row["prediction_shown"] and row["case_id"].isdigit() for row in shown)

    # All agree when it is shown, and all but 50 when it is not.
    answers = [row | ANSWER | {"label": "readable"} for row in shown + hidden[50:]]
    box.write("reviews/a.csv", answers + [row | ANSWER for row in hidden[:50]])
    box.run(*TODAY)
    found = "randomised, shown, hidden, difference, difference_low > 0.1 and difference_high < 0.4"
    expected = (True, len(shown), len(hidden), pytest.approx(50 / len(hidden)), True)
    assert box.row(f"select {found} from anchoring where period = 'all'") == expected
