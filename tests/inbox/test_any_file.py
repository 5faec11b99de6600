"""Whatever a file holds, its rows are stored, duplicates or quarantined, or it is refused."""

import csv
import gzip
import io
import json
import random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sandbox import case, review

from reviewdesk.database import identifier
from reviewdesk.errors import Refused

AWKWARD = ["'); drop table runs; --", "<script>é</script>", "../../up", "=1+1", 'say "a,b"', "$$ {0} %s ?", "a\\"]
CELLS = {
    "case_id": ["007", "7", "1e5", "", " ", *AWKWARD],
    "received_at": ["2026-03-02 10:00", "2026-03-02 10:00", "25/03/2026", "1772445600", "0", "soon", "1e999", ""],
    "device": ["kiosk", "", *AWKWARD],
    "predicted_class": ["readable", "Cut off", "readable", "torn", ""],
    "confidence": ["0.95", "0,5", "95%", "nan", "7", "high", ""],
}


def as_csv(rows, encoding, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([list(CELLS), *(row.values() for row in rows)])
    return text.getvalue().encode(encoding)


def as_workbook(rows):
    book = openpyxl.Workbook()
    for row in [list(CELLS), *(list(row.values()) for row in rows)]:
        book.active.append(row)
    for (cell,) in [*book.active.iter_rows(max_col=1), *book.active.iter_rows(min_col=3, max_col=3)]:
        cell.data_type = "s"  # and not a formula
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


WRITERS = {
    "csv": lambda rows: as_csv(rows, "cp1252", ";"),
    "tsv": lambda rows: as_csv(rows, "utf-16", "\t"),
    "csv.gz": lambda rows: gzip.compress(as_csv(rows, "utf-8", ","), mtime=0),
    "jsonl": lambda rows: "\n".join(map(json.dumps, rows)).encode(),
    "json": lambda rows: json.dumps(rows, ensure_ascii=False).encode(),
    "xlsx": as_workbook,
    "parquet": as_parquet,
}


def any_rows(seed, count):
    generator = random.Random(seed)
    return [{name: generator.choice(cells) for name, cells in CELLS.items()} for _ in range(count)]


def damaged(content, seed):
    """With a stretch of it lost, repeated or replaced."""
    generator = random.Random(seed)
    start = generator.randrange(len(content))
    end = start + generator.choice([0, 1, 2, 30, len(content)])
    patch = generator.choice([b"", b'"', b"\n", b"\0", b"\\ud800", generator.randbytes(2), content[start:end] * 2])
    return content[:start] + patch + content[end:]


def test_any_rows_read_the_same_in_every_format(read):
    columns = "case_id, received_at, device, logged_class, logged_confidence, fallback, fault"
    first, *others = (read(f"scores/a.{end}", write(any_rows(0, 300)), columns) for end, write in WRITERS.items())
    assert len(first) == 300
    assert all(other == first for other in others)


@pytest.mark.parametrize("end", WRITERS)
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused(read, end):
    content = WRITERS[end](any_rows(1, 12))
    for seed in range(12):
        try:
            lines = read(f"scores/a.{end}", damaged(content, seed), "line")
        except Refused:
            continue
        assert len(set(lines)) == len(lines)


def test_the_counts_of_any_files_add_up(box):
    written = {}
    for seed, (end, write) in enumerate(WRITERS.items()):
        rows = any_rows(seed, 8 + seed) + [case("same", device="kiosk")] * 2
        box.write(f"scores/{seed}.{end}", write([{name: str(row[name]) for name in CELLS} for row in rows]))
        written[f"inbox/scores/{seed}.{end}"] = len(rows)
    box.write("scores/caf\udce9.csv", [case(1)])
    box.adopt()
    box.run(exits=3)
    assert dict(box.rows("select file, stored + duplicates + quarantined from batches where rows_read > 0")) == written
    assert box.row("select sum(stored), sum(quarantined) from batches") == box.row(
        "select (select count(*) from cases), (select count(*) from quarantine)"
    )
    assert box.value("select sum(duplicates) from batches") >= 2 * len(WRITERS) - 1


def test_users_text_comes_through_a_night_as_text(box):
    classes, slice_name = AWKWARD[:4], AWKWARD[0]
    box.configure(f"slices = {json.dumps([slice_name])}", classes)
    rows = [case(text, confidence=0.5, predicted=classes[3], device=text, **{slice_name: text}) for text in AWKWARD]
    box.write('scores/it\'s [a] "<b>" =é.csv', rows)
    box.write("reviews/a.csv", [review(text, classes[1], reviewer=text) for text in AWKWARD])
    box.adopt()
    box.run()
    assert box.rows(
        f"select case_id, device, {identifier(slice_name)}, predicted_class, true_class from cases order by 1"
    ) == [(text, text, text, classes[3], classes[1]) for text in sorted(AWKWARD)]
    assert set(AWKWARD) <= {name for (name,) in box.rows("select reviewer from reviewer_quality")}
    assert not list(box.root.parent.rglob("up*"))
