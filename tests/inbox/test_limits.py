"""Files past each stated limit, read in one process whose memory and time are capped."""

import bz2
import gzip
import json
import lzma
import struct
import subprocess
import sys
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sandbox import Sandbox

MIB = 1 << 20
HEADER = "case_id,received_at,device,logits\n"
WIDE = ["case_id", *(f"c{number}" for number in range(5_000))]

CAPPED = """
import json, resource, sys
from pathlib import Path
from reviewdesk.database import scratch
from reviewdesk.errors import Refused
from reviewdesk.inbox.parse.layouts import scores
from reviewdesk.inbox.parse.parse_file import parse_file
from reviewdesk.inbox.parse.context import Context
from reviewdesk.project import Project
from reviewdesk.scoring.images import BadImage, Preprocessing, load_image

resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
project, answers = Project(sys.argv[1]), {}
with scratch(project.work) as db:
    db.execute("set threads = 2")
    for path in project.inbox("scores").iterdir():
        try:
            if path.suffix == ".png":
                load_image(path, Preprocessing(8, 8, 1, [0], [1], "stretch"))
            else:
                parse_file(db, Context(project, path, path.parent, "scores"), scores)
        except (Refused, BadImage) as refusal:
            answers[path.name] = str(refusal)
print(json.dumps(answers))
"""


def png(width, height):
    """A whole, black image of one bit a pixel."""
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(bytes(height * (1 + width // 8)), 1), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("limits"))
    folder = box.root / "inbox/scores"
    for name, content in {
        "line.csv": HEADER + "x" * (4 * MIB + 1) + "\n",
        "line.jsonl": json.dumps({"case_id": "x" * 4 * MIB}),
        "quote.csv": HEADER + '1,"' + ("x" * 999 + "\n") * 20_000,
        "columns.csv": ",".join(WIDE),
        "columns.jsonl": json.dumps(dict.fromkeys(WIDE)),
        "nested.json": "[" * 100_000 + "]" * 100_000,
        "packed.csv.gz": gzip.compress(b"\n" * 10 * MIB) * 1_000,
        "packed.bz2": bz2.compress(bytes(10 * MIB)) * 1_000,
        "packed.xz": lzma.compress(bytes(10 * MIB), preset=0) * 1_000,
        "packed.zst": pa.compress(bytes(10 * MIB), "zstd", asbytes=True) * 1_000,
        "twice.gz": gzip.compress(gzip.compress(bytes(10 * MIB)) * 1_000),
        "deep.jsonl": '{"a":' * 100_000 + "1" + "}" * 100_000,
        "pixels.png": png(16_200, 16_200),
        "side.png": png(200_000_000, 1),
    }.items():
        box.write(f"scores/{name}", content)
    for name, start, size in [("size.json", "[{", 129 * MIB), ("bytes.png", png(8, 8), 1025 * MIB)]:
        with box.write(f"scores/{name}", start).open("r+b") as file:
            file.truncate(size)
    pq.write_table(pa.table({name: [1] for name in WIDE}), folder / "columns.parquet")
    with pq.ParquetWriter(folder / "rows.parquet", (part := pa.table({"case_id": pa.nulls(10**6)})).schema) as writer:
        for _ in range(101):
            writer.write(part)
    with zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(129 * MIB))
    (folder / "packed.zip").write_bytes((folder / "packed.xlsx").read_bytes())
    with zipfile.ZipFile(folder / "packed.xlsx", "a") as book:
        book.writestr("[Content_Types].xml", "")
    done = subprocess.run([sys.executable, "-c", CAPPED, box.root], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("line.csv line.jsonl", "a line of over 4 MiB"),
        ("quote.csv", "is not closed"),
        ("columns.csv columns.jsonl columns.parquet", "over 5,000 columns"),
        ("deep.jsonl", "no column for case_id"),
        ("nested.json", "nested too deeply"),
        ("size.json", "over 128 MiB. Write one object a line"),
        ("packed.csv.gz packed.xlsx packed.zip packed.bz2 packed.xz packed.zst twice.gz", "unpacks to over 128 MiB"),
        ("rows.parquet", "over 100,000,000 rows"),
        ("pixels.png side.png bytes.png", "unreadable_image"),
    ],
)
@pytest.mark.slow
def test_a_file_past_a_limit_is_refused_under_a_cap_on_memory_and_time(refusals, names, message):
    for name in names.split():
        assert message in refusals[name]


def test_the_longest_line_allowed_is_read(read):
    row = "1,2026-03-02,{},1 2 3"
    text = HEADER + (row.format("x" * (4 * MIB - len(row) + 2)) + "\r\n") * 2
    assert read("scores/a.csv", text, "len(raw), fault") == [(4 * MIB, None)] * 2


def test_a_thousand_classes_are_read_and_one_more_is_a_wrong_setting(box, read):
    names = [f"class {number}" for number in range(1_000)]
    box.configure(classes=names)
    row = {"case_id": 1, "received_at": "2026-03-02"} | {f"logit_{name}": index for index, name in enumerate(names)}
    assert read("scores/a.csv", [row], "logits") == [list(range(1_000))]
    assert "1000" in box.configure(classes=[*names, "more"]).command("run", exits=2).stderr
