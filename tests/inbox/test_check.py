"""`reviewdesk check` shows what `run` would do with a file, and stores nothing."""

import gzip
import json
from datetime import UTC, datetime

import pytest
from models import export
from PIL import Image
from sandbox import case, outcome, review

LOG = [
    case(1, "2026-03-02 10:00", 0.95, note="x"),
    case(2, "2026-03-04 23:30", 0.5),
    case(3, "soon"),
    case(4, confidence=""),
    case(5, confidence=0.91),
]


def files(box):
    return {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file()}


def test_check_stores_nothing_needs_no_release_and_then_agrees_with_run(box):
    box.configure('timezone = "Asia/Tokyo"')
    path = box.write("scores/device=fax/log", gzip.compress(box.write(".log", LOG).read_bytes()))
    before = files(box)
    report = box.json("check", path)
    assert files(box) == before
    assert report["format"] == "CSV with commas, header on line 1, ASCII, in gzip"
    assert (report["columns"]["device"], report["from_folders"], report["left_out"]) == ("device", ["device"], ["note"])
    assert (report["timezone"], report["first_time"]) == ("Asia/Tokyo", "2026-03-02T10:00:00+09:00")
    assert report["bad_rows"] == [
        {"line": 4, "reason": "unreadable_time", "column_name": "received_at", "raw": "3,soon,readable,0.95"}
    ]
    assert (report["status"], report["coverage"]) == ("readable", None)
    assert "release adopt" in box.command("check", path).stdout

    release, before = box.adopt(0.9), files(box)
    text = box.command("check", path).stdout
    assert files(box) == before
    assert f"Coverage: 50.0%, or 2 of 4 accepted (under release {release}); 1 cannot be scored" in text
    assert "Times: 2026-03-02 10:00 to 2026-03-04 23:30" in text
    box.run()
    assert box.row("select sum(accepted), sum(cases) from daily_coverage") == (2, 4)


def test_check_gives_the_refusal_that_run_gives_with_the_rows_that_caused_it(box):
    box.adopt()
    path = box.write("scores/a.csv", [case(number, predicted="torn") for number in range(25)])
    report = box.json("check", path, exits=3)
    assert box.run(exits=3)["refused"][0]["message"] == f"inbox/scores/a.csv was refused: {report['message']}"
    assert (report["quarantined"], len(report["bad_rows"])) == (25, 20)


SAGEMAKER = {
    "captureData": {"endpointOutput": {"data": "0.1,0.8,0.1"}},
    "eventMetadata": {"eventId": "e1", "inferenceTime": "2026-03-02T09:00:00Z", "device": "fax"},
}
FOREIGN = [
    (
        [{"user_id": 9, "id": 1, "ts": "2026-03-02 10:00", "P(readable)": 0.8, "p_blurred": 0.1, "p_cut_off": 0.1}],
        {"case_id": "id", "received_at": "ts"}
        | {"prob_readable": "P(readable)", "prob_blurred": "p_blurred", "prob_cut_off": "p_cut_off"},
    ),
    (
        [{"case_id": 1, "timestamp": 1772445600, "truth": "cut_off", "prediction": "blurred", "score": 0.8}],
        {"received_at": "timestamp", "predicted_class": "prediction", "confidence": "score"},
    ),
    (
        json.dumps(SAGEMAKER),
        {"case_id": "eventMetadata.eventId", "received_at": "eventMetadata.inferenceTime"}
        | {"probs": "captureData.endpointOutput.data", "device": "eventMetadata.device"},
    ),
    (
        [
            {
                "WorkerId": "W",
                "AcceptTime": "2026-03-02",
                "SubmitTime": "2026-03-03",
                "Input.id": 1,
                "Answer": "blurred",
            }
        ],
        {"case_id": "Input.id", "reviewer": "WorkerId", "label": "Answer", "finished_at": "SubmitTime"},
    ),
]


@pytest.mark.parametrize(("content", "expected"), FOREIGN, ids=["by class", "top class", "nested", "reviews"])
def test_the_suggested_setting_is_made_of_the_files_own_names_and_works_as_printed(box, content, expected):
    path = box.write("../export", content)
    assert box.json("check", path, exits=3)["suggested_columns"] == expected
    box.configure(box.command("check", path, exits=3).stdout.rpartition("check again:")[2])
    report = box.json("check", path)
    assert (report["rows_read"], report["quarantined"]) == (1, 0)


def test_the_input_is_the_option_else_the_folder_else_the_one_that_the_columns_suggest(box):
    shift = {"starts_at": "2026-03-02 09:00", "ends_at": "2026-03-02 17:00", "reviewers": 2}
    photo = {"case_id": 1, "received_at": "2026-03-02", "image": "a.jpg"}
    for kind, row in {"reviews": review(1), "outcomes": outcome(1), "roster": shift, "receipts": photo}.items():
        assert box.json("check", box.write("../a.csv", [row]))["input"] == kind
    misplaced = box.write("scores/a.csv", [review(1)])
    assert box.json("check", misplaced, exits=3)["input"] == "scores"
    assert box.json("check", misplaced, "--input", "reviews")["status"] == "readable"


def test_check_scores_the_images_of_a_list_and_names_a_missing_one(box, tmp_path):
    box.adopt(0.9, "--model", export(tmp_path / "model.pt2"))
    path = box.write("receipts/a.csv", [{"case_id": 1, "received_at": "2026-03-02", "image": "white.png"}])
    Image.new("L", (30, 50), 255).save(path.with_name("white.png"))
    before = files(box)
    assert box.json("check", path)["coverage"] == 1
    assert files(box) == before

    box.write("receipts/a.csv", [{"case_id": 1, "received_at": datetime.now(UTC), "image": "wrong/white.png"}])
    assert "The first is inbox/receipts/wrong/white.png." in box.command("check", path).stderr


def test_check_says_why_a_run_would_not_read_a_file(box):
    assert "would be ignored" in box.command("check", box.write("scores/a.csv.tmp", LOG), exits=3).stdout
    box.write("scores/t/_delta_log/0.json", "{}")
    for path in (part := box.write("scores/t/part-0.csv", LOG), part.parent):
        assert "Delta" in box.json("check", path, exits=3)["message"]
    assert "is not a file" in box.command("check", box.root / "absent.csv", exits=2).stderr
