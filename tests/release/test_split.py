import csv
import random
from collections import Counter, defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
from sandbox import CLASSES, Sandbox

from reviewdesk.lake import Lake
from reviewdesk.lake.populations import POPULATIONS, read_population
from reviewdesk.stats.allocation import FREE, allocate


def pictured(number, **more):
    """A labelled case. `split` never decodes, so an image file need only have content of its own."""
    row = {"case_id": f"c{number}", "receipt_id": f"r{number}", "device": "phone", "label": "readable"}
    return row | {"image": f"{number}.jpg", "content": str(number)} | more


def scored(number, **more):
    row = {"case_id": f"c{number}", "receipt_id": f"r{number}", "device": "phone", "label": "readable"}
    return row | {"logit_readable": 2.5, "logit_blurred": 0, "logit_cut_off": -1} | more


def write(box, rows, name="labelled.csv"):
    for row in rows:
        if row.get("content"):
            (box.root / row["image"]).write_text(row["content"])
    with (box.root / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return box.root / name


def split(box, rows, *options, name="labelled.csv"):
    return box.json("split", write(box, rows, name), *options)


def refusal(box, rows):
    """The message for a file that is refused, after checking that the lake is as it was."""
    before = sorted((box.root / "lake").rglob("*"))
    message = box.command("split", write(box, rows, "bad.csv"), exits=3).stderr
    assert sorted((box.root / "lake").rglob("*")) == before
    assert "bad.csv was refused" in message
    return message


def frozen(box):
    lake = Lake(box.root / "lake")
    return {row["case_id"]: row for name in POPULATIONS for row in read_population(lake, name).to_pylist()}


def places(box):
    return {case_id: row["population"] for case_id, row in frozen(box).items()}


def sizes(summary):
    return [summary["populations"][name]["cases"] for name in POPULATIONS]


def test_each_population_gets_its_share_of_every_class_on_every_device(box):
    strata = [("readable", "phone")] * 200 + [("blurred", "phone")] * 60 + [("blurred", "kiosk")] * 20
    split(box, [pictured(n, label=label, device=device) for n, (label, device) in enumerate(strata)])
    counts = Counter((row["label"], row["device"], row["population"]) for row in frozen(box).values())
    assert [counts["readable", "phone", name] for name in POPULATIONS] == [80, 30, 50, 40]
    assert [counts["blurred", "phone", name] for name in POPULATIONS] == [24, 9, 15, 12]
    assert [counts["blurred", "kiosk", name] for name in POPULATIONS] == [8, 3, 5, 4]


def test_a_receipts_captures_stay_together_and_the_shares_still_hold(box):
    rng = random.Random(0)
    rows = [
        scored(n, receipt_id=f"r{rng.randrange(400)}", label=rng.choice(CLASSES), device=rng.choice("aaab"))
        for n in range(1200)
    ]
    summary = split(box, rows, "--shares", "1,1,2")
    homes = defaultdict(set)
    for row in frozen(box).values():
        homes[row["receipt_id"]].add(row["population"])
    assert {len(names) for names in homes.values()} == {1}
    for label, total in Counter(row["label"] for row in rows).items():
        assert summary["populations"]["test"]["classes"][label]["cases"] == pytest.approx(total / 2, abs=3)


def test_identical_images_tie_their_receipts_together_along_a_chain(box):
    # Receipt k holds images k and k + 1, so 20 receipts are one chain.
    chain = [pictured(f"{k}-{i}", receipt_id=f"chain{k}", content=f"x{i}") for k in range(20) for i in (k, k + 1)]
    result = box.command("split", write(box, chain + [pictured(n) for n in range(100)]))
    assert len({places(box)[row["case_id"]] for row in chain}) == 1
    assert "Identical images with more than one receipt_id: 19" in result.stderr


def test_the_order_of_rows_changes_nothing(box, tmp_path):
    rows = [pictured(n, receipt_id=f"r{n // 2}", label=CLASSES[n % 3], content=str(n % 110)) for n in range(120)]
    other = Sandbox(tmp_path / "other")
    split(box, rows)
    split(other, random.Random(1).sample(rows, len(rows)))
    assert places(box) == places(other)


def test_ids_in_order_of_time_do_not_put_one_period_in_one_population(box):
    split(box, [scored(f"{n:04d}") for n in range(900)], "--shares", "1,1,1")
    for name in POPULATIONS[1:]:
        early = sum(place == name and case_id < "c0450" for case_id, place in places(box).items())
        assert 120 < early < 180


def test_splitting_twice_changes_nothing(box):
    rows = [scored(n) for n in range(30)] + [scored(30, logit_readable="nan"), scored(0)]
    assert (split(box, rows)["stored"], len(frozen(box))) == (31, 31)
    before = {path: path.read_bytes() for path in (box.root / "lake").rglob("*.*")}
    again = split(box, rows, name="copy.csv")
    assert (again["rows_read"], again["stored"], again["duplicates"]) == (32, 0, 32)
    assert {path: path.read_bytes() for path in (box.root / "lake").rglob("*.*")} == before


def test_more_cases_move_no_receipt_and_a_new_capture_joins_its_own(box):
    split(box, [pictured(n) for n in range(100)])
    before = places(box)
    captures = [pictured(f"again{n}", receipt_id=f"r{n}") for n in range(10)]
    copies = [pictured(f"copy{n}", content=str(n)) for n in range(10, 20)]
    summary = split(box, [pictured(n) for n in range(50, 180)] + captures + copies)
    after = places(box)
    assert before.items() <= after.items()
    assert [after[row["case_id"]] for row in captures + copies] == [before[f"c{n}"] for n in range(20)]
    assert (summary["stored"], summary["duplicates"], sizes(summary)) == (100, 50, [80, 30, 50, 40])


def test_receipts_added_one_at_a_time_end_in_the_shares_first_asked_for(box):
    split(box, [pictured(0)], "--shares", "1,1,1,2")
    assert sizes([split(box, [pictured(n)]) for n in range(1, 10)][-1]) == [2, 2, 2, 4]


def test_scores_alone_get_no_train_share_and_later_images_get_the_usual_one(box):
    summary = split(box, [scored(n) for n in range(120)])
    assert sizes(summary) == [0, 30, 50, 40]
    assert "train" not in {thin["population"] for thin in summary["thin"]}
    assert frozen(box)["c0"]["logits"] == [2.5, 0, -1]
    assert sizes(split(box, [pictured(n) for n in range(200, 220)])) == [8, 30 + 3, 50 + 5, 40 + 4]


def test_the_files_own_populations_stand_and_the_rest_fill_in_around_them(box):
    rows = [pictured(n, population="Test" if n < 20 else "") for n in range(100)]
    assert sizes(split(box, rows)) == [40, 15, 25, 20]
    assert {places(box)[f"c{n}"] for n in range(20)} == {"test"}


def test_the_lake_keeps_the_hash_the_defect_box_and_the_counts(box):
    sides = {"defect_left": 0.1, "defect_top": 0.2, "defect_right": 0.9, "defect_bottom": 0.5}
    summary = split(box, [pictured("007", content="abc", label="Cut off", **sides)])
    [row] = pq.read_table(box.root / "lake/populations").to_pylist()
    assert row["image_sha256"] == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert row.items() >= ({"image": "007.jpg", "label": "cut_off", "population": "train"} | sides).items()
    assert Lake(box.root / "lake").latest("splits")["populations"] == summary["populations"]


def test_thin_slices_are_called_out_by_receipts_and_not_by_captures(box):
    rows = [scored(n, label=CLASSES[n % 2]) for n in range(180)]
    rows += [scored(f"k{n}", receipt_id=f"kiosk{n % 6}", device="kiosk") for n in range(120)]
    summary = split(box, rows, "--shares", "1,1,1")
    assert {(thin["name"], thin["receipts"]) for thin in summary["thin"]} == {("kiosk", 2), ("cut_off", 0)}
    assert "device kiosk: 2 in calibration, 2 in threshold, 2 in test" in box.command("split", write(box, rows)).stdout


def test_a_file_that_a_dead_process_left_is_not_part_of_the_populations(box):
    split(box, [scored(1)])
    (box.root / "lake/populations/00000002.parquet").write_text("half written")
    assert set(places(box)) == {"c1"}
    split(box, [scored(2)])
    assert set(places(box)) == {"c1", "c2"}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([pictured(3), pictured(4, receipt_id="r1", content="2")], ['"r1" is frozen in train', "in test", "line 3"]),
        ([pictured(3, receipt_id="r1", population="test")], ['"r1" is frozen in train', "line 2 in test"]),
        ([pictured(1, population="test")], ['"r1" is frozen in train', "never moves"]),
        (
            [pictured(3, population="train"), pictured(4, receipt_id="r3", population="test")],
            ["line 2 in train", "line 3 in test"],
        ),
        ([pictured(3, population="validation")], ['"validation" on line 2', "calibration"]),
        ([pictured(3), pictured(1, label="blurred")], ['"c1" on line 3 differs in label', "labelled.csv"]),
        ([pictured(1, content="edited")], ["differs in image"]),
        ([pictured(3), pictured(3, device="kiosk")], ["line 3 differs in device", "line 2"]),
        ([pictured(3), pictured(4, content="")], ["4.jpg on line 3 is missing"]),
        ([pictured(3), pictured(4, image="", content="")], ["line 3 has neither an image nor scores"]),
    ],
)
def test_a_file_that_would_spoil_the_populations_is_refused_whole(box, rows, words):
    split(box, [pictured(1, population="train"), pictured(2, population="test")])
    message = refusal(box, rows)
    assert all(word in message for word in words), message


def test_a_file_with_no_rows_is_refused(box):
    (box.root / "empty.csv").write_text("case_id,receipt_id,device,label,image\n")
    assert "empty.csv" in box.command("split", box.root / "empty.csv", exits=3).stderr


@pytest.mark.parametrize("shares", ["1,2", "a,b,c,d", "1,-1,1,1", "1,0,0,0", "nan,1,1,1", "1,1,1,inf"])
def test_wrong_shares_are_explained(box, shares):
    assert "40,15,25,20" in box.command("split", write(box, [scored(1)]), "--shares", shares, exits=2).stderr


def test_stored_scores_are_not_mixed_with_another_order_of_classes(box):
    split(box, [scored(1)])
    box.configure(classes=CLASSES[::-1])
    assert "Put `classes` back" in box.command("split", write(box, [scored(2)]), exits=2).stderr


def test_a_rare_class_reaches_every_population_of_a_set_too_large_to_deal_singly():
    cases = 50_000
    labels = np.where(np.arange(cases) < 20, 2, np.arange(cases) % 2)
    parts = allocate(np.arange(cases), labels, np.arange(cases) % 7, np.full(cases, FREE), [40, 15, 25, 20])
    assert np.bincount(parts) == pytest.approx([20_000, 7_500, 12_500, 10_000], abs=20)
    assert np.bincount(parts[:20]) == pytest.approx([8, 3, 5, 4], abs=1)


def test_many_tiny_classes_do_not_all_round_towards_one_population():
    cases = np.arange(3_000)
    parts = allocate(cases, cases % 1000, cases * 0, np.full(len(cases), FREE), [40, 15, 25, 20])
    assert np.bincount(parts) == pytest.approx([1200, 450, 750, 600], abs=30)


def test_another_models_scores_join_known_cases_in_their_populations(box):
    split(box, [scored(number) for number in range(40)])
    before, newer = places(box), [scored(number, logit_readable=4) for number in range(50)]
    assert "--revision NAME" in refusal(box, newer)
    assert "differs in label" in refusal(box, [scored(1, model_revision="b", label="blurred")])
    summary = split(box, newer, "--revision", "b")
    assert [summary[key] for key in ("stored", "rescored", "duplicates")] + [sum(sizes(summary))] == [50, 40, 0, 50]
    assert before.items() <= places(box).items()
    assert split(box, newer, "--revision", "b")["duplicates"] == 50


def test_replace_retires_the_earlier_cases_and_no_receipt_changes_population(box):
    split(box, [pictured(number) for number in range(40)])
    before = places(box)
    summary = split(box, [scored(number, label="blurred") for number in range(20, 60)], "--replace")
    assert (summary["retired"], sum(sizes(summary))) == (40, 40)
    assert {row["label"] for row in frozen(box).values()} == {"blurred"}
    split(box, [scored(number, case_id=f"again{number}") for number in range(20)])
    now = places(box)
    assert [now.get(f"c{number}") or now[f"again{number}"] for number in range(40)] == [
        before[f"c{n}"] for n in range(40)
    ]
