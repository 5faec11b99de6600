import pytest
from models import export
from PIL import Image


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """White is surely readable, black surely cut off, and mid-grey a toss-up."""
    return export(tmp_path_factory.mktemp("model") / "model.pt2")


def receipts(box, names):
    rows = [{"case_id": name, "received_at": "2026-03-02 10:00", "image": f"photos/{name}.jpg"} for name in names]
    box.write("receipts/day.csv", rows)
    (folder := box.root / "inbox/receipts/photos").mkdir(exist_ok=True)
    return folder


@pytest.mark.slow
def test_photos_are_scored_and_what_cannot_be_scored_goes_to_the_desk_at_the_next_run(box, model):
    box.adopt(0.9, "--model", model)
    photos = receipts(box, ["black", "cut", "gone", "grey", "white"])
    for name, shade in {"black": 0, "grey": 128, "white": 255}.items():
        Image.new("L", (300, 500), shade).save(photos / f"{name}.jpg")
    (photos / "cut.jpg").write_bytes((photos / "white.jpg").read_bytes()[:700])
    box.run()

    assert box.rows("select case_id, predicted_class, reason, arrived_at::varchar from cases order by 1") == [
        ("black", "cut_off", "confident", None),
        ("cut", None, "unreadable_image", "2026-03-03 02:00:00+00"),
        ("gone", None, "missing_image", "2026-03-03 02:00:00+00"),
        ("grey", "readable", "low_confidence", "2026-03-03 02:00:00+00"),
        ("white", "readable", "confident", None),
    ]
    assert box.value("select logits from cases where case_id = 'white'") == pytest.approx([10, 0, -10])

    (photos / "white.jpg").unlink()
    receipts(box, ["white"])
    assert box.run()["batches"][0]["duplicates"] == 1


@pytest.mark.slow
def test_a_missing_mount_refuses_the_night_and_does_not_send_it_to_the_desk(box, model):
    photos = receipts(box, range(21))
    box.adopt()
    assert "has no model" in box.run(exits=3)["refused"][0]["message"]
    box.adopt(0.9, "--model", model)
    Image.new("L", (30, 50), 255).save(photos / "20.jpg")
    assert "missing_image, first on line 2" in box.run(exits=3)["refused"][0]["message"]

    for number in range(20):
        Image.new("L", (30, 50), 255).save(photos / f"{number}.jpg")
    box.run()
    assert box.row("select cases, accepted from daily_coverage") == (21, 21)


def test_a_few_paths_that_all_lead_nowhere_are_refused_once_with_where_they_lead(box, model):
    box.adopt(0.9, "--model", model)
    receipts(box, ["a", "b"])
    message = "none of its 2 images is there: line 2 leads to inbox/receipts/photos/a.jpg"
    assert box.command("run", exits=3).output.count(message) == 1
    assert box.command("status").output.count(message) == 1
    assert box.value("select count(*) from cases") == 0


def test_files_that_a_run_passes_over_are_named_with_the_way_out(box):
    box.write("scores/.gitkeep", "")
    assert box.command("run").stderr == ""
    for name in ("scores.csv", "receipts/phone/a.jpg"):
        box.write(name, "text")
    photo, stray = box.command("run").stderr.splitlines()
    assert photo.startswith("inbox/receipts/phone/a.jpg is not read, since no table lists it. List the images")
    assert stray.startswith("inbox/scores.csv is not read. Move it into one of inbox/receipts, inbox/scores")


def test_photos_are_measured_and_logs_may_bring_or_later_fill_the_same_columns(box, model):
    box.adopt(0.9, "--model", model)
    Image.new("L", (400, 500), 51).save(receipts(box, ["dark"]) / "dark.jpg")
    logged = {"received_at": "2026-03-02 10:00", "predicted_class": "readable", "confidence": 0.95}
    measured = {"brightness": "0.5", "sharpness": "high", "megapixels": "12"}
    box.write("scores/1.csv", [{"case_id": "filled", **logged}])
    box.write("scores/2.csv", [{"case_id": name, **logged, **measured} for name in ("filled", "logged")])
    box.run()
    assert box.rows("select case_id, brightness, sharpness, megapixels from cases order by 1") == [
        ("dark", 0.2, 0, 0.2),
        ("filled", 0.5, None, 12),
        ("logged", 0.5, None, 12),
    ]


def test_a_run_says_what_scored_and_fails_without_a_gpu_that_it_needs(box, model, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    box.configure("[scoring]\ngpu = true").adopt(0.9, "--model", model)
    Image.new("L", (30, 50), 255).save(receipts(box, ["white"]) / "white.jpg")
    assert "there is no GPU to score on" in box.run(exits=1)["message"]
    [device] = box.configure("").run()["scored_on"]
    assert " CPU (" in device


def test_documents_of_several_pages_are_referred_at_once_even_if_they_are_most_of_a_night(box, model):
    box.adopt(0.9, "--model", model)
    photos, page = receipts(box, range(21)), Image.new("L", (30, 50), 250)
    for number in range(21):
        page.save(photos / f"{number}.jpg", "PDF", save_all=True, append_images=[page] * bool(number))
    box.run()
    assert box.rows("select reason, decision, count(*) from cases group by all order by 1") == [
        ("confident", "accept", 1),
        ("several_pages", "review", 20),
    ]
