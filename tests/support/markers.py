"""A project in which one customer's marker is in every field that can hold users' text, and a search for it."""

import base64
import gzip
import json
import re
import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from labelled_cases import block, build, sound
from PIL import Image
from review_desk import Desk, hours_ago
from sandbox import WEEKDAY_SHIFT, case, outcome, review

from reviewdesk.desk.state import open_state
from reviewdesk.lake import Lake
from reviewdesk.project import Project

MARK = "zqmark"
CUSTOMER = f"{MARK}-customer"
USERS_FILES = ("inbox", "photos", "labelled.csv", "ids.txt")
AUDIT = "rate = 1\nconfirm = false"
SETTINGS = f"""
slices = ["customer", "country"]
{{}}
[desk]
second_review_rate = 0
{WEEKDAY_SHIFT}
"""
# Erasure changes these on purpose, or they list single cases.
ABOUT_WHO = {"referral_by_slice", "outcome_results", "quarantine", "batches", "explanations"}
# The rows by slice value change, and so do the cases waiting now, since erased ones leave the worklist.
LASTING_ROWS = {"risk_trend": "slice in ('(all)', 'device')", "daily_desk": "day < (select max(as_of)::date from runs)"}
WHO = ("case_id", "receipt_id", "image", "customer", "country", "result", "note", "value", "message", "cause")


def unpacked(path):
    """All the text that a file holds, in lower case: its bytes, and what they decode to."""
    content = path.read_bytes()
    texts = [str(path.name).encode(), content]
    if content.startswith(b"PAR1"):
        texts.append(str(pq.ParquetFile(path).read().to_pydict()).encode())
    elif content.startswith(b"\x1f\x8b"):
        texts.append(gzip.decompress(content))
    elif content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            texts.append("".join(db.iterdump()).encode())
    elif content[8:12] == b"DUCK":
        with duckdb.connect(path, read_only=True) as db:
            for (table,) in db.execute("select table_name from duckdb_tables()").fetchall():
                texts.append(str(db.execute(f"select columns(*)::varchar from {table}").fetchall()).encode())
    texts += map(base64.b64decode, re.findall(rb"data:[\w/]+;base64,([\w+/]+=*)\"", content))
    return b"\n".join(texts).lower()


def holding(root, *markers, skip=USERS_FILES):
    """The files under a folder that hold a marker, other than the user's own."""
    paths = (path for path in root.rglob("*") if path.is_file() and path.relative_to(root).parts[0] not in skip)
    wanted = [marker.lower().encode() for marker in markers or [MARK]]
    texts = ((path.relative_to(root).as_posix(), unpacked(path)) for path in paths)
    return sorted(name for name, text in texts if any(marker in text for marker in wanted))


def figures(box, ignored=()):
    """Every table that an erasure must leave as it is, without the columns that say who."""
    tables = [name for (name,) in box.rows("show tables") if name not in {"runs", "checks", *ABOUT_WHO}]
    kept = f"columns(lambda name: name not in {(*WHO, *ignored)})"
    rows = {name: f"{name} where {LASTING_ROWS.get(name, 'true')}" for name in tables}
    found = {name: box.rows(f"select {kept} from {rows[name]} order by all") for name in tables}
    return json.loads(json.dumps(found, default=str), parse_float=lambda text: round(float(text), 9))


def _photo(box, name):
    (box.root / "photos").mkdir(exist_ok=True)
    Image.new("L", (40, 60), sum(name.encode()) % 256).save(path := box.root / "photos" / f"{name}.png")
    return str(path)


def _row(box, name, hours, confidence, receipt=None, **more):
    """A marked case if its name has the marker, and otherwise another customer's."""
    details = {"receipt_id": receipt or f"{name}-receipt", "device": "phone", "country": "de"}
    details |= {"customer": CUSTOMER if MARK in name else "other", "image": _photo(box, f"{name} photo")}
    return case(name, hours_ago(hours), confidence, **details | more)


def plant(box, settings=""):
    """Use the lake's every dataset and ledger. The marked cases are those of `CUSTOMER`, and those in `ids.txt`."""
    box.configure(SETTINGS.format(settings), audit=AUDIT)
    mistake = {"case_id": f"{MARK}-labelled", "receipt_id": f"{MARK}-labelled-receipt"}
    labelled = [*sound(), block(1, 0.7, wrong=1, populations=["threshold"])[0] | mistake]
    box.command("split", box.write("../labelled.csv", labelled))
    box.command("release", "promote", build(box, cases_per_day=100)["release"])
    box.configure(SETTINGS.format(f"policy.min_coverage = 0.95\n{settings}"), audit=AUDIT)
    assert build(box, cases_per_day=100, exits=3)["rechecks"]["queued"]
    box.configure(SETTINGS.format(settings), audit=AUDIT)

    first = [_row(box, f"kept-{number}", 50, 0.995) for number in range(4)] + [_row(box, "kept-open", 50, 0.5)]
    first += [_row(box, f"{MARK}-{name}", 50, 0.995, f"{MARK}-receipt") for name in ("wrong", "twin")]
    first += [_row(box, "sibling", 50, 0.995, f"{MARK}-receipt")]
    first += [_row(box, f"{MARK}-{name}", 49, 0.5) for name in ("open", "answered", "unsent", "leased", "conflict")]
    first += [_row(box, f'={MARK}, "odd"', 49, 0.5), _row(box, f"{MARK}-bad", 49, 0.5) | {"received_at": "never"}]
    first += [_row(box, f"{MARK}-waiting", -100, 0.5), _row(box, "kept-bad", 49, 0.5) | {"received_at": "never"}]
    box.write("scores/log.csv", first)
    box.write("scores/withdrawn.csv", [_row(box, f"{MARK}-retracted", 30, 0.995)])
    answers = {f"{MARK}-wrong": "blurred", f"{MARK}-twin": "blurred", "sibling": "blurred", "kept-0": "readable"}
    answers |= {f"{MARK}-unmatched": "readable", f"{MARK}-bad-review": "no class"}
    box.write("reviews/a.csv", [review(name, label, finished_at=hours_ago(26)) for name, label in answers.items()])
    results = [outcome(f"{MARK}-wrong", "blurred", observed_at=hours_ago(25), result=f"{MARK} {n}") for n in (1, 2)]
    box.write("outcomes/a.csv", [*results, outcome("kept-1", observed_at=hours_ago(25), result="paid")])
    (box.root / f"inbox/scores/{MARK}-wrong").mkdir()
    (box.root / f"inbox/scores/{MARK}-wrong/front.png").write_bytes(b"an ignored image")
    box.run()
    box.retract("scores/withdrawn.csv")
    box.command("hold", "add", "--slice", f"customer={CUSTOMER}", "--note", f"Asked about {MARK}-wrong.")

    # The log grows by a row that differs only in what erasure removes. As a duplicate it would fill in its label.
    conflict = _row(box, f"{MARK}-conflict", 49, 0.5, customer=f"{MARK}-other", label="blurred")
    box.write("scores/log.csv", [*first, conflict, _row(box, "kept-later", 5, 0.995)])
    with Desk(box) as desk:
        _answer(desk, f"{MARK}-answered")
        box.run()
        _answer(desk, f"{MARK}-unsent")
    orphan = pa.table({"case_id": [f"{MARK}-orphan"]})
    Lake(Project(box.root).lake).write("populations", "00000002-orphan", orphan.schema, [orphan])
    ids = ["labelled", "bad", "waiting", "retracted", "unmatched", "bad-review"]
    listed = [name for (name,) in box.rows(f"select case_id from cases where customer = '{CUSTOMER}'")]
    quoted = ['"' + name.replace('"', '""') + '"' for name in [*listed, *(f"{MARK}-{name}" for name in ids)]]
    (box.root / "ids.txt").write_text("\n".join(quoted))
    return box


def _answer(desk, case_id):
    """Answer one case on the review page. Those before it are skipped, and the next two stay leased."""
    reviewer = desk.reviewer(f"reviewer-{len(case_id)}")
    reviewer.post("resume")
    while leased(desk, reviewer) != case_id:
        reviewer.post("skip", ticket=reviewer.ticket)
    reviewer.post("answer", ticket=reviewer.ticket, label="cut_off")


def leased(desk, reviewer):
    with open_state(desk.dispatcher.project) as db:
        return db.execute("select case_id from assignments where ticket = ?", [reviewer.ticket]).fetchone()[0]
