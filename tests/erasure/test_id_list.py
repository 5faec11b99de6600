"""`--cases` takes a file as people save it."""

import gzip
import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reviewdesk.database import scratch
from reviewdesk.erasure.id_list import read_ids
from reviewdesk.errors import Refused
from reviewdesk.project import Project


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def read(box, content):
    box.configure('slices = ["customer"]\ninputs.scores.columns = { case_id = "scan", customer = "client" }')
    path = box.write("../ids", content)
    with scratch(box.root / "work") as db:
        return read_ids(db, Project(box.root), path)


FILES = {
    "a bare list": "007\n-é 1\n",
    "blank lines, spaces and repeats": "\n 007 \r\n\r\n-é 1\r\n007",
    "a header": "Case ID\n007\n-é 1\n",
    "Excel's CSV": "\ufeffname;case_id\r\nx;007\r\ny;'-é 1\r\n",
    "Notepad's Unicode": "007\r\n-é 1\r\n".encode("utf-16"),
    "the input's own name": "scan,note\n007,x\n-é 1,y\n",
    "quotes": '"007"\n"-é 1"\n',
    "gzip": gzip.compress("007\n-é 1\n".encode()),
    "JSON rows": '[{"case_id": "007"}, {"case_id": "-é 1"}]',
    "a JSON list": '["007", "-é 1"]',
    "a workbook": workbook(["note", "case_id"], ["x", "007"], ["y", "-é 1"]),
    "a workbook with no header": workbook(["007"], ["-é 1"]),
    "Parquet": parquet(id=["007", "-é 1", None]),
}


@pytest.mark.parametrize("form", FILES)
def test_the_ids_are_read_as_written(box, form):
    assert read(box, FILES[form]) == ["007", "-é 1"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,name\n1,x\n2,y\n", "one column named case_id"),
        (parquet(id=["1"], name=["x"]), "one column named case_id"),
        ("case_id,name\n1,x\n2,y,z\n", "line 3"),
        ("Receipt ID\n1\n2\n", "lists Receipt ID, and not case_id"),
        (workbook(["client"], [17]), "lists client"),
        (parquet(customer=["17"]), "lists customer"),
        ("", "no id"),
        ("case_id\n", "no id"),
    ],
)
def test_a_file_that_leaves_doubt_is_refused(box, content, words):
    with pytest.raises(Refused, match=words):
        read(box, content)
