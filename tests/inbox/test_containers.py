"""Files as Spark, Athena, BigQuery, Snowflake, SageMaker, Vertex, pandas and Label Studio write them."""

import base64
import bz2
import gzip
import io
import json
import lzma
import tarfile
import uuid
import zipfile
import zlib
from datetime import UTC, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sandbox import case, review

from reviewdesk.errors import Refused
from reviewdesk.inbox.readers.source import Hints
from reviewdesk.inbox.readers.text import TextFile
from reviewdesk.settings import Input
from reviewdesk.sheets import ADJUDICATION_HEADER, WORKLIST_HEADER

NAMES = ["case_id", "received_at", "device", "predicted_class", "confidence"]
ROWS = [["a", "2026-03-02 10:00", "fax", "cut_off", 0.95], ["b", "2026-03-02 11:30", None, "readable", 0.5]]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
CSV, LINES = FRAME.to_csv(index=False).encode(), FRAME.to_json(orient="records", lines=True).encode()
WHEN = "strftime(received_at, '%Y-%m-%d %H:%M')"
COLUMNS = f"case_id, {WHEN}, device, logged_class, logged_confidence, fault"
EXPECTED = [
    ("a", "2026-03-02 10:00", "fax", "cut_off", 0.95, None),
    ("b", "2026-03-02 11:30", "unknown", "readable", 0.5, None),
]
SCORED = {"received_at": ["2026-03-02"], "predicted_class": ["readable"], "confidence": [0.9]}


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as tar:
        (member := tarfile.TarInfo(name)).size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return file.getvalue()


def workbook():
    FRAME.to_excel(file := io.BytesIO(), index=False, engine="openpyxl")
    return file.getvalue()


def mapped(box, kind="scores", more="", **columns):
    pairs = ", ".join(f'{ours} = "{theirs}"' for ours, theirs in columns.items())
    box.configure(f"[inputs.{kind}]\ncolumns = {{ {pairs} }}\n{more}")


FORMS = {
    "20260303_020011_00007_ab3cd": parquet(FRAME),
    "night.jsonl.out": LINES,
    "prediction.results-00000-of-00001": LINES,
    "scores.csv.1": CSV,
    "scores.txt": CSV,
    "text.parquet": CSV,
    "parquet.csv": parquet(FRAME),
    "workbook": workbook(),
    "list.jsonl": FRAME.to_json(orient="records").encode(),
    "unnamed gzip.csv": gzip.compress(LINES),
    "a.parquet.gz": gzip.compress(parquet(FRAME)),
    "a.csv.bz2": bz2.compress(CSV),
    "a.csv.xz": lzma.compress(CSV),
    "two frames.csv.zst": b"".join(pa.compress(part, "zstd", asbytes=True) for part in (CSV[:70], CSV[70:])),
    "a.csv.lz4": pa.compress(CSV, "lz4", asbytes=True),
    "a.csv.br": pa.compress(CSV, "brotli", asbytes=True),
    "part-00000.csv.deflate": zlib.compress(CSV),
    "a.zip": zipped({"out/": "", "out/a.csv": CSV, "out/_SUCCESS": "", "__MACOSX/out/._a.csv": "x"}),
    "a.tar.gz": tarred("./a.csv", CSV),
    "firehose": LINES.replace(b"\n", b""),
    "jq.json": "\n".join(json.dumps(json.loads(line), indent=2) for line in LINES.splitlines()),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "with index.csv": FRAME.to_csv(),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
}


@pytest.mark.parametrize("name", FORMS)
def test_a_table_is_known_by_its_content_whatever_its_name_or_packing(read, name):
    assert read(f"scores/{name}", FORMS[name], COLUMNS) == EXPECTED


UNREADABLE = {
    "two.zip": (zipped({"a.csv": CSV, "b.csv": CSV}), "an archive of 2 tables"),
    "bzip2.zip": (zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2), "Unzip it"),
    "cut.zip": (zipped({"a.csv": CSV})[:-30], "damaged"),
    "cut.zst": (pa.compress(CSV, "zstd", asbytes=True)[:-5], "damaged"),
    "cut.xz": (lzma.compress(CSV)[:-20], "damaged"),
    "cut.bz2": (bz2.compress(CSV)[:-20], "damaged"),
    "onion.gz": (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV)))), "more than 3 times"),
    "000000000000": (b"Obj\x01\x04", "its format, Avro, cannot be read"),
    "part-0.csv.snappy": (b"\0\0\0\x10\0\0\0\x12", "Hadoop Snappy"),
    "part-0.csv": (CSV.partition(b"\n")[2], r'It has no header.*header = \["case_id"'),
    "README.md": (b"# Scores\nAsk Kim\n", "not a table"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_a_container_that_cannot_be_read_is_refused_with_the_cause(read, name):
    content, message = UNREADABLE[name]
    with pytest.raises(Refused, match=message):
        read(f"scores/{name}", content, "line")


@pytest.mark.parametrize("kind", ["receipts", "scores", "reviews", "outcomes", "roster"])
def test_an_empty_part_is_a_file_of_no_rows(box, read, kind):
    mapped(box, kind, **{"starts_at" if kind == "roster" else "case_id": "meta.id"})
    empty = {
        "part-00000.csv": "",
        "a.jsonl": "\n",
        "a.json": "[ ]",
        "b.json": '{"data": []}',
        "a.gz": gzip.compress(b""),
        "no_columns.parquet": pd.DataFrame().to_parquet(),
    }
    assert [read(f"{kind}/{name}", content, "line") for name, content in empty.items()] == [[]] * 6


@pytest.mark.parametrize(
    "content",
    [
        "a\x012026-03-02 10:00:00.000\x01fax\x01cut_off\x010.95\nb\x012026-03-02 11:30:00\x01\\N\x01readable\x010.5\n",
        "a,2026-03-02 02:00:00.000 -0800,fax,cut_off,0.95\nb,2026-03-02 11:30:00.000 Z,\\\\N,readable,0.5\n",
        'a,2026-03-02T11:00:00.000+01:00,fax,cut_off,0.95\nb,2026-03-02T11:30:00.000Z,"",readable,0.5\n',
        FRAME.to_json(orient="values"),
        CSV,
    ],
    ids=["athena", "snowflake", "spark", "pandas", "its own header"],
)
def test_the_header_setting_names_the_columns_of_a_part_that_has_none(box, read, content):
    box.configure(f"[inputs.scores]\nheader = {json.dumps(NAMES)}")
    assert read("scores/data_0_0_0", content, COLUMNS) == EXPECTED


@pytest.mark.parametrize(
    "cells",
    [
        {r'"says \"total\", then torn"': 'says "total", then torn', r'"5\""': '5"', r"C:\new": r"C:\new"},
        {r"torn\, and wet": "torn, and wet", "two\\\nlines": "two\nlines", r"C:\\new": r"C:\new", r"\\N": None},
        {'"C:\\new\\"': "C:\\new\\", "D:\\": "D:\\", r'"a \""b\"""': r"a \"b\"", r"\N": None},
    ],
    ids=["spark", "snowflake", "no escapes"],
)
def test_a_backslash_escapes_only_in_a_file_whose_rows_need_it_to(box, read, cells):
    box.configure('slices = ["note"]')
    text = "case_id,note,received_at,logits\n" + "".join(f"1,{cell},2026-03-02,1 2 3\n" for cell in cells)
    assert read("scores/a.csv", text, "slices['note'], fault") == [(value, None) for value in cells.values()]


def test_a_zone_abbreviation_is_read_if_it_is_the_inputs_own(box, read):
    box.configure('[inputs.scores]\ntimezone = "America/Los_Angeles"')
    times = {
        "Mon Dec 29 08:50:20 PST 2025": "2025-12-29 16:50",
        "Sun Nov 02 01:30:00 PDT 2025": "2025-11-02 08:30",
        "2025-11-02 01:30:00 PST": "2025-11-02 09:30",
        "Mon Dec  1 08:50:20 UTC 2025": "2025-12-01 08:50",
        "Mon Dec  1 08:50:20 2025": "2025-12-01 16:50",
        "2025-12-29 08:50:20.123456 UTC": "2025-12-29 08:50",
        "2025-12-29 08:50:20.000 Asia/Tokyo": "2025-12-28 23:50",
        "2025-12-29T08:50:20+01:00[Europe/Paris]": "2025-12-29 07:50",
        "Mon Dec 29 08:50:20 CST 2025": None,
    }
    assert read("scores/a.csv", [case(1, text) for text in times], WHEN) == list(times.values())


def test_int96_is_utc_and_a_timestamp_that_is_not_adjusted_is_local(box, read):
    box.configure('timezone = "America/New_York"')
    moment = datetime(2025, 12, 29, 2, tzinfo=UTC)
    table = SCORED | {"case_id": ["a"], "received_at": [moment], "meta": [{"at": moment}]}
    int96 = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    files = [int96, parquet(table), parquet(table | {"received_at": [moment.replace(tzinfo=None)]})]
    found = [read("scores/a.parquet", content, WHEN)[0] for content in files]
    assert found == ["2025-12-29 02:00", "2025-12-29 02:00", "2025-12-29 07:00"]
    box.configure('timezone = "America/New_York"\n[inputs.scores]\ncolumns = { received_at = "meta.at" }')
    assert read("scores/a.parquet", int96, WHEN) == ["2025-12-29 02:00"]


def test_an_id_of_any_parquet_type_is_its_plain_text(box, read):
    key = uuid.UUID(int=7)
    ids = [
        (pa.array(["é1".encode()]), "é1"),
        (pa.array([b"ab"], pa.binary(2)), "ab"),
        (pa.array([b"\xff1"]), r"\xFF1"),
        (pa.array([key.bytes], pa.uuid()), str(key)),
        (pa.array([Decimal(70)], pa.decimal128(38, 9)), "70"),
        (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([-7], pa.int8()), "-7"),
        (pa.array(["x"]).dictionary_encode(), "x"),
        (pa.array(['"x"'], pa.json_()), "x"),
        (pa.nulls(1), None),
    ]
    others = SCORED | {"file_row_number": [9], "unread": [time(1)]}
    found = [read("scores/a.parquet", parquet({"case_id": column} | others), "line, case_id")[0] for column, _ in ids]
    assert found == [(1, text) for _, text in ids]


def test_a_number_of_any_parquet_type_is_its_value(read):
    numbers = [pa.array(np.array([0.75], kind)) for kind in ("f2", "f4")]
    numbers += [pa.array([Decimal("0.75")], kind) for kind in (pa.decimal32(4, 2), pa.decimal256(76, 38))]
    tables = [SCORED | {"case_id": [1], "confidence": column} for column in numbers]
    assert [read("scores/a.parquet", parquet(table), "logged_confidence")[0] for table in tables] == [0.75] * 4
    wide = pa.array([Decimal("0.9"), None], pa.decimal256(60, 40))  # DuckDB gives 0.8999999999999999
    table = {name: cells * 2 for name, cells in SCORED.items()} | {"case_id": [1, 2], "confidence": wide}
    assert read("scores/a.parquet", parquet(table), "logged_confidence") == [0.9, None]
    table = SCORED | {"case_id": [1], "received_at": [time(9)]}
    assert read("scores/a.parquet", parquet(table), "fault.reason") == ["unreadable_time"]


META = {"device": "fax", "top": [{"class": "blurred", "score": 0.75}], "email": "kim@example.com"}
OUTER = {"case_id": "a", "received_at": "2026-03-02"}


def variant(folder):
    query = f"select 'a' as case_id, '2026-03-02' as received_at, '{json.dumps(META)}'::json::variant as meta"
    duckdb.execute(f"copy ({query}) to '{folder}/variant.parquet'")
    return (folder / "variant.parquet").read_bytes()


@pytest.mark.parametrize(
    "write",
    [
        lambda _: json.dumps(OUTER | {"meta": META}),
        lambda _: json.dumps(OUTER | {"meta": json.dumps(META)}),
        lambda _: parquet(pa.Table.from_pylist([OUTER | {"meta": META}])),
        lambda _: parquet(pa.Table.from_pylist([OUTER | {"meta": [META]}])),
        variant,
        lambda _: [OUTER | {"meta": json.dumps(META, indent=2)}],
        lambda _: [OUTER | {"meta": META}],
        lambda _: [OUTER | {"meta": "{device=fax, top=[{class=blurred, score=0.75}], email=kim@example.com}"}],
    ],
    ids=["json", "json in json", "struct", "list of structs", "variant", "json in csv", "pandas", "athena"],
)
def test_a_dotted_path_reads_a_nested_field_and_keeps_none_of_its_siblings(box, read, tmp_path, write):
    mapped(box, device="meta.device", predicted_class="meta.top.0.class", confidence="meta.top.score")
    (*values, raw) = read("scores/a", write(tmp_path), "device, logged_class, logged_confidence, fault, raw")[0]
    assert values == ["fax", "blurred", 0.75, None]
    assert "fax" in raw
    assert "kim@" not in raw


def test_a_path_reads_a_parquet_map_and_list(box, read):
    mapped(box, device="tags.device", predicted_class="names.0", confidence="scores.blurred")
    table = {name: [value] for name, value in OUTER.items()} | {"names": [["blurred", "readable"]]}
    table["tags"] = pa.array([{"device": "it's a=b, {c}"}], pa.map_(pa.string(), pa.string()))
    table["scores"] = pa.array([{"blurred": 0.97}], pa.map_(pa.string(), pa.float32()))
    found = read("scores/a.parquet", parquet(table), "device, logged_class, logged_confidence")
    assert found == [("it's a=b, {c}", "blurred", 0.97)]


def test_a_sagemaker_capture_is_read_in_each_of_its_encodings(box, read):
    mapped(
        box, case_id="eventMetadata.eventId", received_at="eventMetadata.at", logits="captureData.endpointOutput.data"
    )
    outputs = [("CSV", "1,-2,3\n"), ("JSON", "[[1, -2, 3]]"), ("BASE64", base64.b64encode(b"[1, -2, 3]").decode())]
    rows = [
        {
            "eventMetadata": {"eventId": 1, "at": "2026-03-02"},
            "captureData": {"endpointOutput": {"encoding": a, "data": b}},
        }
        for a, b in outputs
    ]
    assert read("scores/a.jsonl", "\n".join(map(json.dumps, rows)), "logits") == [[1, -2, 3]] * 3


def test_a_list_is_read_as_pandas_or_hive_prints_it(read):
    lists = [[np.float32(1), np.float32(-2), np.float32(3)], "array([ 1., -2.,  3.], dtype=float32)", "1\x02-2\x023"]
    assert read("scores/a.csv", [OUTER | {"logits": cell} for cell in lists], "logits") == [[1, -2, 3]] * 3


@pytest.mark.parametrize("theirs", ["devcie", "meta.devcie", "other.device"])
def test_a_mapped_column_that_the_file_lacks_refuses_it(box, read, theirs):
    mapped(box, device=theirs)
    text = "\n".join(json.dumps(case(1, meta=meta)) for meta in ({"device": "fax"}, None))
    with pytest.raises(
        Refused, match=f'no column "{theirs}", which `columns` names for device.*device = "meta.device"'
    ):
        read("scores/a.jsonl", text, "device")


def test_the_columns_of_another_tool_do_not_apply_to_our_own_sheets(box, read):
    mapped(box, "reviews", prediction_shown="hinted")
    sheet = dict.fromkeys(WORKLIST_HEADER) | review(1, "blurred")
    assert read("reviews/sheet.csv", [sheet], "label") == ["blurred"]

    mapped(box, "outcomes", result="reason", audit_probability="rate")
    cells = {"case_id": 1, "reason": "tied", "source": "adjudication", "observed_at": "2026-03-02 10:00"}
    rows = [dict.fromkeys(ADJUDICATION_HEADER) | cells | {"label": label} for label in ("blurred", None)]
    found = read("outcomes/sheet.csv", rows, "label, result, fault.reason")
    assert found == [("blurred", None, None), (None, None, "unanswered")]


def test_a_mapped_field_that_is_always_null_is_not_lacking(box, read):
    mapped(box, device="meta.device")
    for meta in ({"device": None}, None):
        assert read("scores/a.jsonl", json.dumps(case(1, meta=meta)), "device") == ["unknown"]


def test_a_file_that_has_our_name_in_place_of_the_mapped_one_or_lacks_a_slice_is_read_and_named(box):
    box.configure('slices = ["country"]\n[inputs.scores]\ncolumns = { received_at = "ts" }')
    path = box.write("scores/a.csv", parquet(pa.Table.from_pylist([case(1, device={"name": "fax"})])))
    stderr = box.command("check", path).stderr
    assert 'a.csv: It has no column "ts", so its own received_at is read.' in stderr
    assert 'a.csv: It has no column for the slice "country"' in stderr
    assert 'a.csv: Its device has fields, such as "device.name"' in stderr


def annotation(number, annotator, label, **more):
    result = [{"from_name": "choice", "type": "choices", "value": {"choices": [label]}}]
    times = {"created_at": f"2026-03-03T10:0{number}:00.5Z", "updated_at": "2026-03-04T10:00:00Z", "lead_time": 4.5}
    return {"id": number, "completed_by": annotator, "result": result, "was_cancelled": False} | times | more


TASKS = [
    {"id": 1, "data": {"case_id": "a"}, "annotations": [annotation(1, 2, "cut_off"), annotation(2, 4, "readable")]},
    {"id": 2, "data": {"case_id": "b"}, "annotations": [annotation(3, 2, "blurred", was_cancelled=True)]},
    {"id": 3, "data": {"case_id": "c", "label": "blurred"}, "annotations": []},
]
FLAT = [
    {"case_id": "a", "id": 1, "choice": each["result"][0]["value"]["choices"][0], "annotator": each["completed_by"]}
    | {"annotation_id": each["id"], "reviewer": "", **{name: each[name] for name in ("created_at", "lead_time")}}
    for each in TASKS[0]["annotations"]
]


@pytest.mark.parametrize("content", [json.dumps(TASKS), json.dumps(FLAT), FLAT], ids=["json", "json-min", "csv"])
def test_each_label_studio_export_gives_the_same_reviews_and_no_skipped_task(box, read, content):
    box.configure('[reviewer_aliases]\nKim = ["2"]')
    columns = "fault.reason, case_id, reviewer, label, minute(finished_at), epoch(finished_at - started_at)"
    assert [row for row in read("reviews/export", content, columns) if row[0] != "unanswered"] == [
        (None, "a", "kim", "cut_off", 1, 4.5),
        (None, "a", "4", "readable", 2, 4.5),
    ]


def test_paths_into_label_studios_annotations_give_a_review_for_each(box, read):
    paths = {"reviewer": "annotations.completed_by", "label": "annotations.result.value.choices"}
    mapped(box, "reviews", case_id="data.case_id", finished_at="annotations.updated_at", **paths)
    found = read("reviews/a.json", json.dumps(TASKS), "coalesce(fault.reason, reviewer || label || day(finished_at))")
    assert found == ["2cut_off4", "4readable4", "unanswered", "unanswered"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["иван", "ольга"]),
        ("cp932", ["山本", "レジ"]),
        ("cp1252", ["muñoz", "ibáñez", "niccolò", "noël"]),
    ],
)
def test_a_legacy_encoding_is_detected_from_a_few_names(read, encoding, names):
    for chosen in (names[:1], names):
        text = pd.DataFrame([review(1, reviewer=name) for name in chosen * 20]).to_csv(index=False)
        assert read("reviews/a.csv", text.encode(encoding), "reviewer") == chosen * 20


def test_one_central_european_name_is_not_taken_for_a_western_one(box):
    def encoding_of(name, encoding):
        path = box.write("reviews/a.csv", f"case_id,reviewer\n1,{name}\n".encode(encoding))
        return TextFile.scan(path, Hints("", path.name, "reviews", Input())).encoding

    for name in ("Tůma", "Cyroń", "Pęksa", "Čuk", "Brletić", "Ľubomír", "Soňa", "Věra", "Gergő", "Bălan", "Đuro"):
        with pytest.raises(Refused, match="Set encoding = "):
            encoding_of(name, "cp1250")
    for name in ("Hélène", "Søren", "João", "Nuñez", "Lætitia", "Cœur", "Inês", "Müller", "5ºC", "£20", "Þórður"):
        assert encoding_of(name, "cp1252") == "cp1252"


def test_an_uncertain_encoding_is_refused_until_it_is_set_and_unicode_is_still_read(box, read):
    text = pd.DataFrame([review(1, reviewer=name) for name in ("dvořák", "łódź")]).to_csv(index=False)
    with pytest.raises(Refused, match=r'Set encoding = "cp1250" under \[inputs.reviews\]'):
        read("reviews/a.csv", text.encode("cp1250"), "reviewer")
    box.configure('[inputs.reviews]\nencoding = "windows-1250"')
    for encoding in ("cp1250", "utf-8", "utf-16"):
        assert read("reviews/a.csv", text.encode(encoding), "reviewer") == ["dvořák", "łódź"]


def test_a_shift_that_ends_a_year_late_is_bad_and_a_whole_month_is_not(box, read):
    box.configure('timezone = "Europe/Paris"')
    spans = [
        ("2026-03-02 09:00", "2027-03-02 17:00"),
        ("2026-03-02 09:00", "2026-04-02 17:00"),
        ("2026-10-01", "2026-11-01"),
    ]
    rows = [{"starts_at": start, "ends_at": end, "reviewers": 2} for start, end in spans]
    assert read("roster/a.csv", rows, "fault.reason") == ["shift_too_long", "shift_too_long", None]
