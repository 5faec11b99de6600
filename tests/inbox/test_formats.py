import csv
import gzip
import io
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewdesk.errors import Refused
from reviewdesk.inbox import delimited

HEADER = "case_id,received_at,device,predicted_class,confidence\n"
CLEAN = HEADER + "007,2026-03-02 10:00:00,kiosk,cut_off,0.95\n8,2026-03-02 11:30:00,,readable,0.5\n"
ROWS = [
    dict(zip(HEADER.strip().split(","), row, strict=True))
    for row in [("007", "2026-03-02 10:00", "kiosk", "cut_off", 0.95), ("8", "2026-03-02 11:30", None, "readable", 0.5)]
]
COLUMNS = "case_id, strftime(received_at, '%Y-%m-%d %H:%M'), device, logged_class, logged_confidence, fault"
EXPECTED = [
    ("007", "2026-03-02 10:00", "kiosk", "cut_off", 0.95, None),
    ("8", "2026-03-02 11:30", "unknown", "readable", 0.5, None),
]


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "clean.csv": CLEAN,
        "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "old mac.csv": CLEAN.replace("\n", "\r"),
        "no last newline.csv": CLEAN.rstrip(),
        "european.csv": "sep=;\n" + CLEAN.replace(",", ";").replace("0.", "0,"),
        "percent.csv": CLEAN.replace("0.95", "95%").replace("0.5", "50 %"),
        "tabs.tsv": CLEAN.replace(",", "\t"),
        "title.csv": "Scores, March,,,\n\n" + CLEAN + ",,,,\n\n",
        "joined.csv": CLEAN.replace("\n8", "\n\ufeff" + HEADER + "8"),
        "spelling.csv": CLEAN.replace("case_id", "Case ID").replace("cut_off", "Cut-Off").replace("kiosk", " KIOSK "),
        "spaced.csv": CLEAN.replace(",", ", "),
        "quoted.csv": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        "zipped.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
        "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
        "it's [1] *é.parquet": parquet(pa.Table.from_pylist(ROWS)),
    }.items(),
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, name, content):
    assert read(f"scores/{name}", content, COLUMNS) == EXPECTED


def test_parquet_types_are_cast_on_purpose(box, read):
    box.configure('timezone = "Asia/Tokyo"\n[aliases]\nblurred = ["1"]')
    table = {
        "case_id": [7.0, float("nan")],
        "received_at": pa.array([datetime(2026, 3, 2, 9, tzinfo=UTC)] * 2).cast(pa.timestamp("ns")),
        "label": [1.0, None],
        "urgent": [True, None],
        "logits": pa.array([[1, 2, 3]] * 2, pa.list_(pa.float32(), 3)),
    }
    assert read("scores/a.parquet", parquet(pa.table(table)), "case_id, hour(received_at), label, urgent, logits") == [
        ("7", 0, "blurred", True, [1, 2, 3]),
        (None, 0, None, False, [1, 2, 3]),
    ]


def test_a_bad_row_keeps_its_line_and_its_text(read):
    text = HEADER + '\n1,2026-03-02,"two\nlines",readable,1\n2,short\n\n,2026-03-02,x,readable,1\n3,"a\n\nb"\n'
    assert read("scores/a.csv", text, "line, fault.reason, raw") == [
        (3, None, '1,2026-03-02,"two\nlines",readable,1'),
        (5, "malformed_row", "2,short"),
        (7, "missing_id", ",2026-03-02,x,readable,1"),
        (8, "malformed_row", '3,"a\n\nb"'),
    ]


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.text('a,"\n ', max_size=4).map("x{}".format), min_size=4, max_size=6), max_size=30))
def test_every_row_of_any_csv_is_found_on_its_line(read, monkeypatch, rows):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 128)
    text, expected = HEADER, []
    for row in rows:
        csv.writer(typed := io.StringIO(), lineterminator="\n").writerow(row)
        expected.append((text.count("\n") + 1, len(row) != 5, typed.getvalue()[:-1]))
        text += typed.getvalue()
    assert read("scores/a.csv", text, "line, fault.reason = 'malformed_row', raw") == expected


def test_a_line_that_is_no_json_object_is_a_bad_row(read):
    text = json.dumps(ROWS[0]) + '\n{"case_id": \n[1]\n'
    assert read("scores/a.jsonl", text, "fault.reason") == [None, "malformed_row", "malformed_row"]


@pytest.mark.parametrize("text", [HEADER, HEADER.rstrip()])
def test_a_header_alone_is_a_file_of_no_rows(read, text):
    assert read("scores/a.csv", text, "line") == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "it is empty"),
        ("a.csv", "\n\n", "no header line"),
        ("a.parquet", parquet(pa.Table.from_pylist(ROWS))[:-20], "damaged"),
        ("a.parquet", CLEAN, "damaged"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
        ("a.csv", CLEAN.replace("kiosk", "café").encode("cp1252"), "not UTF-8"),
        ("a.csv", CLEAN.replace("0.95", '"0.95'), "opened on line 2 is not closed"),
        (
            "a.csv",
            CLEAN.replace("received_at", "ts"),
            r"no column for received_at. Its columns are: case_id, ts.*inputs",
        ),
        ("a.csv", CLEAN.replace("device", "Case-ID"), 'both "case_id" and "Case-ID"'),
        ("a.csv", CLEAN.replace("confidence", "prob_readable"), "no column for prob_blurred, prob_cut_off"),
        ("a.csv", CLEAN.replace("confidence", "score"), "no column for scores"),
        ("a.jsonl", json.dumps(ROWS), "one object a line"),
        ("a.ods", b"PK", "Save it as .csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_way_out(read, name, content, message):
    with pytest.raises(Refused, match=message):
        read(f"scores/{name}", content, "line")
