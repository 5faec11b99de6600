"""The same values give the same scores, whatever type or number of decimals they were written with."""

import io
import json
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sandbox import CLASSES, case

from reviewdesk.project import Project
from reviewdesk.release.registry import activate, new_manifest
from reviewdesk.scoring.release_writer import write_release

VALUES = np.array([[0.9, 0.07, 0.03], [0.01, 0.99, 0], [0.35, 0.58, 0.07], [0.005, 0.002, 0.993]])


def parquet(columns, prefix=""):
    count = len(next(iter(columns.values())))
    keys = {"case_id": [f"{prefix}{number}" for number in range(count)], "received_at": ["2026-03-02"] * count}
    pq.write_table(pa.table(keys | columns), buffer := io.BytesIO())
    return buffer.getvalue()


def spellings(values):
    """The same column in each type, and as text that was printed from each."""
    yield "float64", pa.array(values)
    yield "decimal", pa.array(values.astype(str)).cast(pa.decimal128(9, 4))
    yield "text", pa.array(np.char.mod("%.6f", values))
    for kind in (np.float32, np.float16):
        yield kind.__name__, pa.array(values.astype(kind))
        yield f"widened_{kind.__name__}", pa.array(values.astype(kind).astype(float))
        yield f"printed_{kind.__name__}", pa.array(values.astype(kind).astype(float).astype(str))


def files(prefix, values, classes=CLASSES):
    for columns in zip(*map(spellings, values.T), strict=True):
        yield columns[0][0], {prefix + name: column for name, (_, column) in zip(classes, columns, strict=True)}


def test_every_type_gives_the_same_decisions_and_bins(box):
    box.adopt(0.9)
    for kind, columns in files("prob_", VALUES):
        box.write(f"scores/{kind}.parquet", parquet(columns, kind))
    box.run()
    assert box.rows(
        "select confidence, decision, count(*), count(distinct logits) from cases group by all order by 1"
    ) == [
        (0.58, "review", 9, 1),
        (0.9, "accept", 9, 1),
        (0.99, "accept", 9, 1),
        (0.993, "accept", 9, 1),
    ]
    assert box.rows("select threshold, accepted from risk_coverage order by 1") == [
        (0.58, 36),
        (0.9, 27),
        (0.99, 18),
        (0.993, 9),
    ]


@pytest.mark.parametrize("kind", [np.float16, np.float32])
def test_every_form_of_scores_is_read_as_the_decimals_that_it_stands_for(box, read, kind):
    box.configure(classes=["a", "b"])
    for columns, output, expected in (
        ({"prob_b": np.array([0.1], kind)}, "top_probability", 0.9),
        ({"probs": [np.array([0.1, 0.9], kind)]}, "top_probability", 0.9),
        ({"logits": [np.array([25.3, -0.7], kind)]}, "logits", [25.3, -0.7]),
        ({"predicted_class": ["a"], "confidence": np.array([0.9], kind)}, "logged_confidence", 0.9),
    ):
        assert read("scores/a.parquet", parquet(columns), output) == [expected]


def test_a_float32_printed_with_ten_decimals_is_its_decimal_and_a_double_near_it_is_not(read):
    given = [0.8999999762, 0.899999976, 0.899999976158142, 0.89999999, 0.9999999999, 0.96875, 0.89990234375]
    rows = json.dumps([case(number, confidence=value) for number, value in enumerate(given)])
    assert read("scores/a.json", rows, "logged_confidence") == [0.9] * 3 + [*given[3:6], 0.89990234]


@pytest.mark.parametrize(("other", "zero"), [([0.97, 0.02, 0.01], 1e-3), ([0.9997, 0.0002, 0.0001], 1e-5)])
def test_a_zero_is_under_the_rounding_of_its_file(read, other, zero):
    (logits, _) = read("scores/a.parquet", parquet({"probs": [[1.0, 0, 0], other]}), "logits")
    assert logits == pytest.approx([0, math.log(zero), math.log(zero)])


@pytest.mark.slow
def test_a_release_of_format_1_reads_zeros_and_floats_as_it_did_when_its_threshold_was_chosen(box):
    project = Project(box.root)
    for name, policy, scores in (
        ("float32", {"threshold": float(np.float32(0.99))}, np.array([0.99, 0.01, 0], np.float32)),
        ("zero", {"threshold": 0.9, "temperature": 2}, np.array([0.99, 0.01, 0])),  # sqrt(99) to 1 is 0.909
    ):
        with project.lock():
            manifest = replace(new_manifest(project, **policy), format_version=1)
            activate(project, write_release(project.releases, manifest), "adopt")
        box.write(f"scores/{name}.parquet", parquet({"probs": [scores]}, name))
        box.run()
    assert box.rows("select decision, round(logits[3]) from cases") == [("accept", -87)] * 2


def test_an_export_at_another_precision_is_duplicates_and_gives_its_labels(box):
    exact = np.array(
        [[0.912345678, 0.087012345, 0.000641977], [1e-9, 0.999999998, 1e-9], [0.25, 0.41987654, 0.33012346]]
    )
    exports = {
        "half": exact.astype(np.float16),
        "six": exact.round(6),
        "two": exact.round(2),
        "other": exact[[1, 2, 0]],
    }
    box.adopt()
    for name, values in exports.items():
        box.write(f"scores/1_{name}.parquet", parquet({"probs": list(exact)}, name))
        box.write(f"scores/2_{name}.parquet", parquet({"probs": list(values), "label": ["blurred"] * 3}, name))
    box.run()
    assert box.row("select sum(stored), sum(duplicates), sum(quarantined) from batches") == (12, 9, 3)
    assert box.value("select count(true_class) from cases") == 9
