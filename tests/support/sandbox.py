"""A project on disk, driven as a user would drive it."""

import copy
import csv
import json
import shutil

from click.testing import CliRunner

import reviewdesk
from reviewdesk.cli import main
from reviewdesk.project import init

CLASSES = ["readable", "blurred", "cut_off"]
WEEKDAY_SHIFT = """
[[desk.shifts]]
days = ["mon", "tue", "wed", "thu", "fri"]
start = "09:00"
end = "17:00"
reviewers = 2
"""


def case(case_id, received_at="2026-03-02 10:00", confidence=0.95, predicted="readable", **more):
    """A row of a scored log. 2 March 2026 is a Monday."""
    return {
        "case_id": case_id,
        "received_at": received_at,
        "predicted_class": predicted,
        "confidence": confidence,
    } | more


def review(case_id, label="readable", reviewer="reviewer-1", finished_at="2026-03-03 10:00", **more):
    return {"case_id": case_id, "reviewer": reviewer, "label": label, "finished_at": finished_at} | more


def outcome(case_id, label="readable", source="check", observed_at="2026-03-09 10:00", **more):
    return {"case_id": case_id, "observed_at": observed_at, "label": label, "source": source} | more


class Sandbox:
    def __init__(self, root):
        self.root = root
        init(root)
        self.configure()

    def configure(self, settings="", classes=CLASSES, audit="rate = 0"):
        text = f"classes = {json.dumps(classes)}\n{settings}\n[audit]\n{audit}\n"
        (self.root / "reviewdesk.toml").write_text(text)
        return self

    def seed(self, key):
        """Give the lake this key for its lots, in place of the one that all tests share."""
        (self.root / "lake").mkdir(exist_ok=True)
        (self.root / "lake/lake.json").write_text(json.dumps({"format_version": 1, "key": key}))
        return self

    def copy(self, root):
        other = copy.copy(self)
        other.root = shutil.copytree(self.root, root, symlinks=True)
        return other

    def write(self, name, content):
        """Put a file in the inbox: text or bytes as they are, or rows as CSV."""
        path = self.root / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            with path.open("w", newline="") as file:
                writer = csv.DictWriter(file, list(dict.fromkeys(key for row in content for key in row)))
                writer.writeheader()
                writer.writerows(content)
        return path

    def command(self, *words, exits=0):
        result = CliRunner().invoke(main, [*map(str, words), "--project", str(self.root)], catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    def json(self, *words, exits=0):
        return json.loads(self.command(*words, "--json", exits=exits).stdout)

    def adopt(self, threshold=0.9, *options):
        return self.json("release", "adopt", "--threshold", threshold, *options)["release"]

    def run(self, *options, exits=0):
        return self.json("run", *options, exits=exits)

    def retract(self, file):
        self.command("retract", self.value(f"select batch from batches where file = 'inbox/{file}'"))

    def rows(self, query):
        with reviewdesk.connect(self.root) as db:
            return db.execute(query).fetchall()

    def row(self, query):
        (row,) = self.rows(query)
        return row

    def value(self, query):
        (value,) = self.row(query)
        return value

    def risk(self, columns, first="2026-01-01", last="2026-12-31", device="(all)"):
        return self.row(
            f"select {columns} from risk_between('{first}', '{last}') "
            f"where device = '{device}' and predicted_class = '(all)'"
        )

    def tables(self):
        """Every table that the lake and the settings determine, with floats rounded."""
        names = [name for (name,) in self.rows("show tables") if name not in ("runs", "checks", "restatements")]
        return {name: rounded(self.rows(f"from {name} order by all")) for name in names}

    def lasting(self):
        """`tables`, without the real clock's times, and with `restatements`: what two equal histories share."""
        varying = ("decided_at", "stored_at", "restated_at", "happened_at", "active_until", "run")
        kept = f"columns(lambda name: name not in {varying})"
        with reviewdesk.connect(self.root) as db:
            names = [name for (name,) in db.execute("show tables").fetchall() if name not in ("runs", "checks")]
            return {name: rounded(db.execute(f"select {kept} from {name} order by all").fetchall()) for name in names}


def rounded(rows):
    return [tuple(round(value, 9) if isinstance(value, float) else value for value in row) for row in rows]
