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
from reviewdesk.database import create, query_file, scratch
from reviewdesk.erasure import fields
from reviewdesk.erasure.lake_files import holds_text
from reviewdesk.lake import Lake, datasets, explanations, populations, recheck_requests
from reviewdesk.lake.erasures import ERASURES, _aligned_ranges

PACKAGE = Path(reviewdesk.__file__).parent


def written_names(method):
    """The ledgers or datasets that the source passes to this method of a lake, by a string or a constant."""
    names = set()
    for module in pkgutil.walk_packages(reviewdesk.__path__, "reviewdesk."):
        source = Path(module.module_finder.find_spec(module.name).origin).read_text()
        for name in re.findall(rf"""[lL]ake(?:\([\w.]+\))?\.{method}\(\s*("\w+"|[A-Z_]+),""", source):
            names.add(name.strip('"') if name[0] == '"' else getattr(importlib.import_module(module.name), name))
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
    columns = {field.name for schema in schemas for field in schema if holds_text(field.type)}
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
