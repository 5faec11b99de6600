"""Columns that the user did not ask for are never stored or published, in good, repeated or bad rows."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from sandbox import case

from reviewdesk.inbox import pipeline

EMAIL = "kim@example.com"


def rows(prefix):
    """A good row, its duplicate, one that conflicts with it, and a bad one."""
    cases = [case(prefix), case(prefix), case(prefix, confidence=0.5), case(prefix, "soon")]
    return [{"customer_email": EMAIL} | row for row in cases]


def test_an_unlisted_column_is_in_no_file_of_the_lake_and_no_table(box):
    box.adopt()
    with box.write("scores/a.csv", rows("a")).open("a") as file:
        file.write(f"{EMAIL},short\n{EMAIL},long,2026-03-02,readable,0,95\n")
    box.write("scores/b.jsonl", "\n".join(map(json.dumps, rows("b"))) + f'\n{{"customer_email": "{EMAIL}", "cut')
    pq.write_table(pa.Table.from_pylist(rows("c")), box.root / "inbox/scores/c.parquet")
    box.write("scores/d.csv", f"case_id,received_at,predicted_class,confidence\nd,{EMAIL},2026-03-02,readable,1\n")
    box.write("scores/no header.csv", f"e,{EMAIL},2026-03-02,readable,1\n")
    assert "its first row holds data" in box.run(exits=3)["refused"][0]["message"]

    for path in [*box.root.glob("lake/**/*.*"), *box.root.glob("reports/*")]:
        assert EMAIL not in (str(pq.read_table(path).to_pylist()) if path.suffix == ".parquet" else path.read_text())
    assert EMAIL not in str(box.tables())
    found = dict(box.rows("select file[14:] || line, raw from quarantine"))
    assert len(found) == 10
    assert (found["a.csv5"], found["a.csv6"]) == ("a,soon,readable,0.95", "(not kept)")
    assert json.loads(found["b.jsonl4"]) == case("b", "soon")
    assert json.loads(found["c.parquet3"]) == case("c", confidence=0.5)


def test_the_row_text_of_a_version_1_batch_is_not_published(box, monkeypatch):
    monkeypatch.setattr(pipeline, "FORMAT_VERSION", 1)
    box.adopt()
    box.write("scores/a.csv", rows("a"))
    box.run()
    assert box.rows("select line, raw from quarantine order by line") == [(4, "(not kept)"), (5, "(not kept)")]
