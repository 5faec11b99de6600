"""Whoever adds a column, a dataset or a ledger must say what an erasure does with it."""

import importlib
import pkgutil
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import reviewdesk
from reviewdesk import sql
from reviewdesk.database import create, literal, one, query_file, scratch
from reviewdesk.erasure import fields
from reviewdesk.erasure.lake_files import contains_text
from reviewdesk.lake import Lake, datasets, explanations, populations, recheck_requests
from reviewdesk.lake.erased_values import _aligned_ranges
from reviewdesk.lake.erasures import ERASURES


def sources():
    """The text of each module, by name."""
    modules = pkgutil.walk_packages(reviewdesk.__path__, "reviewdesk.")
    return {each.name: Path(each.module_finder.find_spec(each.name).origin).read_text() for each in modules}


def written_names(method):
    """The ledgers or datasets that the source passes to this method of a lake, by a string or a constant."""
    names = set()
    for module, source in sources().items():
        for name in re.findall(rf"""[lL]ake(?:\([\w.]+\))?\.{method}\(\s*("\w+"|[A-Z_]+),""", source):
            names.add(name.strip('"') if name[0] == '"' else getattr(importlib.import_module(module), name))
    return names


def test_every_ledger_declares_its_free_text():
    assert written_names("append") == set(fields.FREE_TEXT)


def test_every_dataset_is_declared():
    batch_datasets = {each.name for each in vars(datasets).values() if isinstance(each, datasets.Dataset)}
    assert batch_datasets == set(fields.BATCH_DATASETS)
    assert written_names("write") == {*fields.OTHER_DATASETS, ERASURES}


def test_every_text_column_is_either_kept_or_erased(marked):
    schemas = [each.schema for each in vars(datasets).values() if isinstance(each, datasets.Dataset)]
    schemas += [module.SCHEMA for module in (explanations, populations, recheck_requests)]
    schemas += map(pq.read_schema, marked.root.glob("lake/*/*.parquet"))
    columns = {field.name for schema in schemas for field in schema if contains_text(field.type)}
    assert columns - fields.KEPT_COLUMNS == set(fields.ERASED_COLUMNS)


@pytest.mark.parametrize(
    ("value", "text", "is_mentioned"),
    [
        ("7", "7,never", True),
        ("7", '{"case_id": 7.0}', True),
        ("7", "17,0.7,2026-03-7,7:30", False),
        ("c-1", "c-12;c-1-b", False),
        ("c-1", 'Left out: case "C-1".', True),
        ('a, "b"', '"a, ""b""",x', True),
        ("Zoë", r'{"case_id": "Zo\u00eb"}', True),
        ("in/a b.png", "line 2 leads to /data/in/a b.png. Mend it.", True),
        ("in/a b.png", "b.png in a", False),
    ],
)
def test_a_text_mentions_a_value_only_as_whole_words(tmp_path, value, text, is_mentioned):
    with scratch(tmp_path) as db:
        db.execute(sql.text("queries/erasure/macros"))
        texts = create(db, "given", pa.table({"text": [text]}))
        phrases = create(db, "sought", pa.table({"kind": ["id"], "value": [value]}))
        found = db.execute(query_file("erasure/mentions", texts=texts, phrases=phrases)).fetchall()
    assert found == [(text, "id", value)] * is_mentioned


def test_a_small_number_in_a_note_is_an_id_only_if_it_reads_as_one(tmp_path):
    ids = ["Case 7 is wrong", 'line 2: "7" is late', "see #7", "cases 5, 6 and 7", "receipt_id=7"]
    numbers = ["Wait 7 days.", "line 7 is bad", "paid 7 times", "case 17, 3 of 7"]
    with scratch(tmp_path) as db:
        db.execute(sql.text("queries/erasure/macros"))
        found = [text for text in ids + numbers if one(db, f"select is_mere_number({literal(text)}, 'id', '7')")]
        assert found == numbers
        assert not one(db, "select is_mere_number('about 4711', 'id', '4711') or is_mere_number('(', 'id', '(')")


def test_every_file_in_the_work_folder_is_known_to_hold_no_case_or_to_be_cleaned():
    found = {name for source in sources().values() for name in re.findall(r"""\bwork / ["']?(\w+)""", source)}
    harmless = {"lock", "schedule", "lease_id", "SENT", "hashes", "APPLIED_ERASURES"}
    assert found == harmless | {"index", "erasing", "s3", "prefect", "CHECKPOINTS", "FILE", "steps"}


def test_a_replaced_record_is_replaced_in_its_pack_too(tmp_path):
    lake = Lake(tmp_path)
    for number in range(101):
        lake.append("runs", {"message": f"secret {number}."})
    lake.replace("runs", {100: {"message": None}})
    assert [record["message"] for record in Lake(tmp_path).records("runs")[98:]] == ["secret 98.", None, "secret 100."]
    assert not [path for path in tmp_path.rglob("*.json") if "secret 99." in path.read_text()]


def test_the_segments_of_hashes_cover_every_erasure_once():
    assert list(_aligned_ranges(13)) == [range(1, 9), range(9, 13), range(13, 14)]
    for count in range(200):
        assert [number for numbers in _aligned_ranges(count) for number in numbers] == list(range(1, count + 1))
