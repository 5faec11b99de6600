"""Keep a small project of the present format version, with what it must give: `python tests/support/keep_project.py`.

Run this when the format version rises. The archive of a version that has been released is never made again.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import reviewdesk
from reviewdesk.lake.store import FORMAT_VERSION, PACK

FORMATS = Path(__file__).resolve().parents[1] / "formats"
AS_OF = "2026-03-10"
TABLES = (
    *("cases", "batches", "quarantine", "unmatched_labels", "releases", "daily_coverage", "daily_devices"),
    *("selective_risk", "hourly_queue", "rejected_outcomes", "restatements"),
)
SETTINGS = """
timezone = "Europe/Berlin"
slices = ["country"]
model = { height = 16, width = 16 }
"""


def read_table(root, name, columns="*"):
    with reviewdesk.connect(root) as db:
        rows = db.execute(f"select to_json(found) from (select {columns} from {name} order by all) as found").fetchall()
    return [json.loads(row, parse_float=lambda text: round(float(text), 9)) for (row,) in rows]


def fill(box):
    """Something of every kind that the lake and the releases hold."""
    from labelled_cases import build, labelled, sound
    from models import export
    from PIL import Image
    from sandbox import WEEKDAY_SHIFT, case, outcome, review

    labelled(box, sound(), SETTINGS).configure(SETTINGS + WEEKDAY_SHIFT, audit="rate = 0.3")
    box.adopt(0.9, "--model", export(box.root / "model.pt2", shape=(1, 16, 16)))
    shades = {"black": 0, "grey": 128, "white": 255}
    rows = [{"case_id": name, "received_at": "2026-03-02 09:00", "image": f"{name}.png"} for name in [*shades, "gone"]]
    box.write("receipts/a.csv", [row | {"device": "phone"} for row in rows])
    for name, shade in shades.items():
        Image.new("L", (30, 50), shade).save(box.root / f"inbox/receipts/{name}.png")
    first = [case(f"{n:03d}", confidence=0.5 + n / 40, device="phone", country="de") for n in range(20)]
    box.write("scores/a.csv", [*first, first[0], case("001", confidence=1), case("bad", "never")])
    box.write("scores/wrong.csv", [case("020", "2026-03-03 10:00", 0.1, device="phone")])
    box.write("roster/a.csv", [{"starts_at": "2026-03-03 08:00", "ends_at": "2026-03-03 12:00", "reviewers": 1}])
    box.run("--as-of", "2026-03-04")

    box.command("release", "promote", build(box, cases_per_day=100)["release"])
    box.retract("scores/wrong.csv")
    box.write("scores/b.csv", [case(f"{n:03d}", "2026-03-03 10:00", n / 25, device="phone") for n in range(20, 26)])
    box.write("reviews/a.csv", [review(f"{n:03d}", "blurred" if n % 5 == 0 else "readable") for n in range(20)])
    box.write("outcomes/a.csv", [outcome("019", "cut_off", "complaint"), outcome("unknown")])
    box.run("--as-of", AS_OF)
    box.command("release", "rollback")
    for _ in range(PACK):  # so that a ledger has a pack
        box.run("--as-of", AS_OF)


def main():
    from sandbox import Sandbox

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tempfile.TemporaryDirectory() as folder:
        fill(box := Sandbox(Path(folder)))
        expected = {"as_of": AS_OF, "tables": {name: read_table(box.root, name) for name in TABLES}}
        (box.root / "expected.json").write_text(json.dumps(expected, indent=1))
        with tarfile.open(path := FORMATS / f"project-{FORMAT_VERSION}.tar.xz", "w:xz") as archive:
            for name in ("reviewdesk.toml", "expected.json", "inbox", "lake", "releases"):
                archive.add(box.root / name, name, filter=anonymous)
    print(f"Wrote {path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
