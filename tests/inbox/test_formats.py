import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewdesk.errors import Refused
from reviewdesk.inbox.readers import delimited
from reviewdesk.inbox.readers.source import Hints
from reviewdesk.inbox.readers.text import TextFile
from reviewdesk.settings import Input
from reviewdesk.sheets import as_workbook

HINTS = Hints("inbox/scores", "a.csv", "scores", Input())
HEADER = "case_id,received_at,device,predicted_class,confidence\n"
CLEAN = HEADER + "007,2026-03-02 10:00:00,kiosk,cut_off,0.95\n8,2026-03-02 11:30:00,,readable,0.5\n"
ROWS = [
    dict(zip(HEADER.strip().split(","), row, strict=True))
    for row in [("007", "2026-03-02 10:00", "kiosk", "cut_off", 0.95), ("8", "2026-03-02 11:30", None, "readable", 0.5)]
]
CELLS = [
    list(ROWS[0]),
    ["007", datetime.fromisoformat("2026-03-02 10:00"), "kiosk", "cut_off", 0.95],
    [8.0, datetime.fromisoformat("2026-03-02 11:30"), None, "readable", 0.5],
]
COLUMNS = "case_id, strftime(received_at, '%Y-%m-%d %H:%M'), device, logged_class, logged_confidence, fault"
EXPECTED = [
    ("007", "2026-03-02 10:00", "kiosk", "cut_off", 0.95, None),
    ("8", "2026-03-02 11:30", "unknown", "readable", 0.5, None),
]


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def workbook(sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        change(sheet)
    book.save(file := io.BytesIO())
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
        "unicode text.tsv": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "no mark.csv": CLEAN.encode("utf-16-be"),
        "wide.csv.gz": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        "comma in a name.csv": CLEAN.replace(",", ";").replace("\n", ";\n").replace(";\n", ";paid, EUR\n", 1),
        "semicolon in a name.csv": CLEAN.replace("\n", ",\n").replace(",\n", ",a;b\n", 1),
        "wrapped name.csv": CLEAN.replace("received_at", '"received\nat"'),
        "empty columns.csv": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        "list.json": json.dumps(ROWS, indent=2),
        "powershell.json": json.dumps(ROWS).encode("utf-16"),
        "answer.json.gz": gzip.compress(json.dumps({"count": 2, "errors": [], "data": ROWS}).encode(), mtime=0),
        "spark.json": "\n".join(map(json.dumps, ROWS)),
        "frame.json": json.dumps([ROWS[0], ROWS[1] | {"case_id": 8.0, "device": float("nan")}]),
        "joined.jsonl": "".join(f"\ufeff{json.dumps(row)}\r\n" for row in ROWS),
        "cells.xlsx": workbook({"rows": CELLS}),
        "titled.xlsx": workbook({"notes": [["Hello"]], "rows": [["March"], [], *([None, *row] for row in CELLS)]}),
        "lines.jsonl": "\n\n".join(map(json.dumps, ROWS)),
        "it's [1] *é.parquet": parquet(pa.Table.from_pylist(ROWS)),
    }.items(),
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, name, content):
    assert read(f"scores/{name}", content, COLUMNS) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_the_letters_of_a_short_file_are_kept(tmp_path, encoding):
    for word in ["café", "Müller", "Søren", "€5", "naïve \u2019x\u2019", "ñ", "Straße", "½°µ", "Þórður"]:
        (path := tmp_path / "a.csv").write_text(typed := CLEAN.replace("kiosk", word), encoding)
        with TextFile.scan(path, HINTS).open() as file:
            assert file.read() == typed


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [(2 << 20) - 1, 2 << 20])
def test_a_first_accent_late_in_a_file_settles_its_encoding(tmp_path, encoding, before):
    (path := tmp_path / "a.csv").write_text(typed := "a,b\n" * (before // 4) + "x" * (before % 4) + "é\n", encoding)
    with TextFile.scan(path, HINTS).open() as file:
        assert file.read()[-9:] == typed[-9:]


def test_windows_1252_is_read_and_the_run_says_so(box):
    box.write("scores/a.csv", CLEAN.replace("kiosk", "Café").encode("cp1252") + b"\xe9,soon,,,\n")
    box.adopt()
    assert "a.csv is read as Windows-1252" in box.command("run").stderr
    assert box.value("select device from cases where case_id = '007'") == "café"
    assert box.row("select line, raw from quarantine") == (4, "é,soon,,,")


def test_a_sheets_cells_are_read_as_they_are_shown(read):
    def change(sheet):
        sheet["A2"].number_format, sheet["XFD60"] = "00000", "stray"

    rest = CELLS[1][1:]
    rows = [CELLS[0], [7, *rest], [], [1.2345678901234e18, *rest], ["a\nb", *rest[:-1], "#DIV/0!"], [1.5, *rest]]
    assert read("scores/a.xlsx", workbook({"rows": rows}, change), "line, case_id, fault.reason") == [
        (2, "00007", None),
        (4, "1.2345678901234e+18", "rounded_id"),
        (5, "a b", "unreadable_scores"),
        (6, "1.5", None),
    ]


def test_a_merged_cell_fills_every_row_that_it_spans(read):
    rows = [CELLS[0], CELLS[1], CELLS[2], CELLS[2]]
    content = workbook({"rows": rows}, lambda sheet: sheet.merge_cells("C2:C3"))
    assert read("scores/a.xlsx", content, "device") == ["kiosk", "kiosk", "unknown"]


def test_a_sheet_that_records_too_few_rows_is_read_whole(read):
    with zipfile.ZipFile(io.BytesIO(workbook({"a": CELLS}))) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        assert b'"A1:E3"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"A1:E3"', b'"A1"'))
    assert read("scores/a.xlsx", file.getvalue(), COLUMNS) == EXPECTED


def test_text_in_a_sheet_of_ours_is_no_formula_and_comes_back_unchanged(read):
    ids = ["=1+1", "{=1+1}", "http://a", "_x0041_", "a\x1bb", "007"]
    content = as_workbook(CELLS[0], [[case_id, *CELLS[1][1:]] for case_id in ids], {"device": ids})
    sheets = openpyxl.load_workbook(io.BytesIO(content))
    assert {cell.data_type for sheet in sheets for row in sheet for cell in row} == {"s"}
    assert read("scores/a.xlsx", content, "case_id") == ids


def test_json_ids_keep_every_digit(read):
    ids = [12345678901234567890123, "1.0", "1e5", 7]
    rows = [ROWS[0] | {"case_id": case_id} for case_id in ids]
    assert read("scores/a.json", json.dumps(rows), "case_id") == list(map(str, ids))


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
@pytest.mark.slow
def test_every_row_of_any_csv_is_found_on_its_line(read, monkeypatch, rows):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 128)
    text, expected = HEADER, []
    for row in rows:
        csv.writer(typed := io.StringIO(), lineterminator="\n").writerow(row)
        expected.append((text.count("\n") + 1, len(row) != 5, typed.getvalue()[:-1] if len(row) <= 5 else "(not kept)"))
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
        ("a.csv", "\n\n", "it is empty"),
        ("a.parquet", parquet(pa.Table.from_pylist(ROWS))[:-20], "damaged"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
        ("a.csv", CLEAN.encode() + b"\x81\x8d\n", "not text in one encoding"),
        ("a.jsonl", json.dumps(ROWS[0]).encode() + b"\x81\n", "not text in one encoding"),
        ("a.xlsx", workbook({"rows": CELLS})[:-100], "damaged"),
        ("a.xlsx", workbook({"March": CELLS, "April": CELLS}), 'both "March" and "April"'),
        ("a.xlsx", workbook({"rows": [["id", "ts"]]}), "Its columns are: id, ts"),
        ("a.json", json.dumps(ROWS)[:-9], "not JSON"),
        ("a.json", "[1, 2]", "no JSON object"),
        ("caf\udce9.csv", CLEAN, "Rename the file"),
        ("a.csv", CLEAN.replace("0.95", '"0.95'), "opened on line 2 is not closed"),
        (
            "a.csv",
            CLEAN.replace("received_at", "ts"),
            r"no column for received_at. Its columns are: case_id, ts.*inputs",
        ),
        ("a.csv", CLEAN.replace("device", "Case-ID"), 'both "case_id" and "Case-ID"'),
        ("a.csv", CLEAN.replace("confidence", "prob_readable"), "no column for prob_blurred, prob_cut_off"),
        ("a.csv", CLEAN.replace("confidence", "score"), "no column for scores"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_the_way_out(read, name, content, message):
    with pytest.raises(Refused, match=message):
        read(f"scores/{name}", content, "line")
