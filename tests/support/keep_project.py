"""Keep a small project of the present format version, with what it must give: `python tests/support/keep_project.py`.

Run this when the format version rises. The archive of a version that has been released is never made again.

The project has something of every stored kind. Its clock is set to March 2026, and tests carry on from its last day.
"""

import importlib
import json
import pkgutil
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from clock import Clock, run_on, use_clock
from labelled_cases import block, build
from PIL import Image
from review_desk import Desk
from sandbox import CLASSES, WEEKDAY_SHIFT, Sandbox, case, outcome, review

import reviewdesk
from reviewdesk.lake.store import FORMAT_VERSION, PACK

FORMATS = Path(__file__).resolve().parents[1] / "formats"
KEPT = ("reviewdesk.toml", "expected.json", "inbox", "lake", "releases", "desk")
LAST_DAY = 14
SHADES = {"black": 0, "grey": 128, "white": 255}
TABLES = (
    *("cases", "batches", "quarantine", "unmatched_labels", "releases", "daily_coverage", "daily_devices"),
    *("selective_risk", "hourly_queue", "rejected_outcomes", "restatements"),
    *("holds", "explanations", "rechecked_labels"),
)
SETTINGS = f"""
timezone = "Europe/Berlin"
slices = ["country"]
{WEEKDAY_SHIFT}
[model]
height = 16
width = 16
resize = "crop"
crop_fraction = 0.8
crop_rounding = "down"
interpolation = "bicubic"
"""


def read_table(root, name, columns="*"):
    with reviewdesk.connect(root) as db:
        rows = db.execute(f"select to_json(found) from (select {columns} from {name} order by all) as found").fetchall()
    return [json.loads(row, parse_float=lambda text: round(float(text), 9)) for (row,) in rows]


def collect_notifications(patch, error=None):
    """Configure a destination, and return the list that gets each message's title. Nothing is sent."""
    titles = []

    def send(_destination, title, *_):
        titles.append(title.partition(": ")[2])
        return error

    patch.setattr("reviewdesk.alerts.sending.Destination.send", send)
    patch.setenv("REVIEWDESK_ALERTS__NOTIFY", "kept://desk")
    return titles


def night(box, day, exits=0):
    return run_on(box, day, "--as-of", f"2026-03-{day:02d}", hour=1, exits=exits)


def split(box, *options, **blocks):
    """Each block's receipts are numbered after its name: `sure-0`, `sure-1` and so on."""
    rows = [
        row | dict.fromkeys(["case_id", "receipt_id"], f"{name}-{number}")
        for name, rows in blocks.items()
        for number, row in enumerate(rows)
    ]
    box.command("split", box.write("../labelled.csv", rows), *options)


def cases_on(day, **kinds):
    """A confident case of each kind, named after the kind and the day of March: `fax-11`."""
    return [case(f"{name}-{day}", f"2026-03-{day} 10:00", **columns) for name, columns in kinds.items()]


def logits(*values):
    return {f"logit_{name}": value for name, value in zip(CLASSES, values, strict=True)}


def export_brightness(path):
    """A model with the logits (10 * m, 0, -10 * m) of the mean input m. Stack traces hold paths, so they go."""
    import torch
    from torch import nn

    head = nn.Linear(1, 3, bias=False)
    head.weight.data = torch.tensor([[10.0], [0.0], [-10.0]])
    module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), head).eval()
    program = torch.export.export(module, (torch.zeros(2, 1, 16, 16),), dynamic_shapes=({0: torch.export.Dim("n")},))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)
    return path


def adopt_model(box):
    """With a proof of its preprocessing."""
    own_scores = []
    for name, shade in SHADES.items():
        Image.new("L", (30, 50), shade).save(box.root / (image := f"inbox/receipts/{name}.png"))
        mean = shade / 127.5 - 1
        own_scores.append({"image": image} | logits(10 * mean, 0, -10 * mean))
    model, expect = export_brightness(box.root / "model.pt2"), box.write("../own-scores.csv", own_scores)
    box.configure(SETTINGS).adopt(0.9, "--model", model, "--expect", expect)


def build_from_splits(box):
    """A release with a threshold in log-odds, and then on other cases a certified one with a threshold by device."""
    later = ("threshold", "test")
    split(
        box,
        *("--revision", "saturated"),
        calibrated=block(100, None, wrong=21, populations=["calibration"], **logits(2, 0, 0)),
        saturated=block(400, None, populations=later, **logits(60, 0, 0)),
        overconfident=block(100, None, wrong=50, populations=later, **logits(45, 0, 0)),
    )
    build(box, "--revision", "saturated", "--empirical", cases_per_day=100)
    split(
        box,
        "--replace",
        sure=block(400, 0.99),
        doubtful=block(100, 0.9, wrong=50),
        sure_fax=block(400, 0.8, device="fax"),
        doubtful_fax=block(100, 0.6, wrong=50, device="fax"),
    )
    build(box, cases_per_day=100)


def add_first_days(box):
    """2 March under the adopted release, and 3 March under the certified one. A photo that never comes makes a part."""
    box.configure(f"{SETTINGS}[desk]\nsecond_review_rate = 0.5\nshow_prediction_rate = 0.5", audit="rate = 0.4")
    rows = [{"case_id": name, "received_at": "2026-03-02 09:00", "image": f"{name}.png"} for name in [*SHADES, "gone"]]
    box.write("receipts/a.csv", [row | {"device": "phone"} for row in rows])
    first = [case(f"{n:03d}", confidence=0.5 + n / 40, device="phone", country="de") for n in range(20)]
    box.write("scores/a.csv", [*first, first[0], case("001", confidence=1), case("bad", "never")])
    box.write("scores/wrong.csv", [case("020", "2026-03-03 10:00", 0.1, device="phone")])
    box.write("roster/a.csv", [{"starts_at": "2026-03-03 08:00", "ends_at": "2026-03-03 12:00", "reviewers": 1}])
    night(box, 4)
    night(box, 5)
    assert box.value("select bool_or(audited) and bool_or(second_review) and bool_or(show_prediction) from cases")

    box.command("release", "promote", box.value("select release from releases where certified"))
    box.retract("scores/wrong.csv")
    box.write("scores/b.csv", [case(f"{n:03d}", "2026-03-03 10:00", n / 25, device="phone") for n in range(20, 26)])
    box.write("reviews/a.csv", [review(f"{n:03d}", "blurred" if n % 5 == 0 else "readable") for n in range(26)])
    box.write("outcomes/a.csv", [outcome("019", "cut_off", "complaint"), outcome("unknown")])
    night(box, 10)
    box.command("release", "rollback")


def add_later_builds(box):
    """A release from production, at a target that 30 cases can meet, and a conflict that asks the lead for verdicts."""
    box.configure(f"{SETTINGS}[policy]\nmax_risk = 0.8", audit="rate = 0.4")
    build(box, "--from-production", "--since", "2026-03-02", cases_per_day=100)
    box.configure(f"{SETTINGS}[policy]\nmin_coverage = 0.9")
    build(box, cases_per_day=100, exits=3)
    box.configure(SETTINGS)


def add_occlusion_test(box):
    page = Image.new("L", (20, 20), 255)
    page.paste(100, (4, 4, 7, 7))
    page.paste(100, (12, 12, 15, 15))
    page.save(box.root / "inbox/receipts/spotted.png")
    defect = {"defect_left": 0.2, "defect_top": 0.2, "defect_right": 0.35, "defect_bottom": 0.35}
    split(box, spotted=block(1, None, populations=["train"], image="inbox/receipts/spotted.png", **defect))
    box.command("explain", "--patch", 8, "--stride", 8, exits=3)  # the model sees only brightness


def add_bad_input(box):
    """10 March: overlapping, truncated and bad files, and an accepted incident whose end is not yet announced."""
    log = [case(f"log-{n}", "2026-03-10 10:00", device="phone") for n in range(6)]
    box.write("scores/log-early.csv", log[:3])
    box.write("scores/log-late.csv", log[:4])
    whole = box.write("scores/cut.csv", log[4:]).read_bytes()
    box.write("scores/cut.csv", whole[: whole.index(b"log-5") + 12])
    box.write("scores/_SUCCESS", "")
    refused = box.write("scores/refused.csv", [{"case_id": "lacks-columns"}])
    with pytest.MonkeyPatch.context() as patch:
        collect_notifications(patch, error="the connection failed")
        night(box, 11, exits=3)
        collect_notifications(patch)
        box.run("--as-of", "2026-03-11", exits=3)
    (alert_id,) = box.row("select alert_id from alerts where kind = 'quarantine' and resolved_on is null")
    box.command("alerts", "accept", alert_id, "--note", "a known export")
    refused.unlink()
    box.write("scores/cut.csv", whole)
    box.retract("scores/log-early.csv")


def add_holds_and_erasures(box):
    """11 to 13 March: a hold in force and a lifted one, an erasure on request and one by retention."""

    fax, swiss = {"device": "fax"}, {"device": "phone", "country": "ch"}
    private = fax | {"receipt_id": "paper", "country": "li"}
    sibling = private | {"country": "at"}
    box.write("scores/c.csv", cases_on(11, fax=fax, swiss=swiss, private=private, sibling=sibling))
    box.write("scores/old.csv", [case("old", "2026-03-01 10:00", device="phone")])
    box.configure(f"retention_days = 10\n{SETTINGS}")
    night(box, 12)
    box.configure(SETTINGS)

    box.command("hold", "add", "--device", "fax", "--recall-since", "2026-03-11", "--note", "see private-11")
    box.command("hold", "add", "--slice", "country=ch", "--recall-since", "2026-03-11", "--note", "a new layout")
    box.write("scores/d.csv", cases_on(12, fax=fax, swiss=swiss))
    night(box, 13)
    box.command("hold", "lift", 2, "--note", "the layout is read well")
    box.command("erase", "--cases", box.write("../erase.txt", "private-11\ndoubtful-100\n"), "--yes")

    urgent = [case(f"urgent-{n}", f"2026-03-13 1{n}:00", 0.5, device="phone", urgent=True) for n in (1, 2)]
    box.write("scores/e.csv", [*cases_on(13, swiss=swiss), *cases_on(11, private=private), *urgent])
    box.write("outcomes/verdict.csv", [outcome("doubtful-1", "readable", "adjudication", "2026-03-13 10:00")])
    night(box, LAST_DAY)


def add_unfinished_work(box, patch):
    """Waiting rows of each input, and answers that no run has stored. Returns a reviewer's link."""
    box.write("receipts/late.csv", [{"case_id": "late", "received_at": "2026-03-13 09:00", "image": "late.png"}])
    box.write("scores/ahead.csv", [case("ahead", "2026-03-17 10:00", device="phone", country="de")])
    box.write("reviews/ahead.csv", [review("log-0", "blurred", finished_at="2026-03-17 10:00")])
    box.write("outcomes/ahead.csv", [outcome("log-1", "cut_off", observed_at="2026-03-17 10:00")])
    patch.setattr("time.time", lambda: Clock.now(UTC).timestamp())
    with Desk(box) as desk:
        reviewer, lead = desk.reviewer("reviewer-2"), desk.lead()
        assert (reviewer.resume(), reviewer.answer("cut_off")) == ("urgent-1", "urgent-2")
        box.run("--as-of", f"2026-03-{LAST_DAY}")
        reviewer.answer("blurred")
        assert lead.resume() == "025"
        lead.answer("cut_off")
    return box.json("desk", "invite", "reviewer-3")["url"]


def fill(box, patch):
    """Returns the content of `expected.json`."""
    for module in pkgutil.walk_packages(reviewdesk.__path__, "reviewdesk."):
        if not module.name.endswith("__main__"):  # only an imported module gets the clock
            importlib.import_module(module.name)
    use_clock(patch)
    Clock.moment = datetime(2026, 3, 2, tzinfo=UTC)
    patch.setattr(
        "reviewdesk.lake.store.secrets", SimpleNamespace(token_hex=lambda size: "5e" * size)
    )  # the audits' key

    adopt_model(box)
    build_from_splits(box)
    add_first_days(box)
    add_later_builds(box)
    add_occlusion_test(box)
    add_bad_input(box)
    add_holds_and_erasures(box)
    while box.run("--as-of", as_of := f"2026-03-{LAST_DAY}")["run"] < PACK:  # so that a ledger gets a pack
        pass
    link = add_unfinished_work(box, patch)
    return {"as_of": as_of, "link": link, "tables": {name: read_table(box.root, name) for name in TABLES}}


def main():
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        expected = fill(box := Sandbox(Path(folder)), patch)
        (box.root / "expected.json").write_text(json.dumps(expected, indent=1))
        with tarfile.open(path := FORMATS / f"project-{FORMAT_VERSION}.tar.xz", "x:xz") as archive:
            for name in KEPT:
                archive.add(box.root / name, name, filter=anonymous)
    print(f"Wrote {path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
