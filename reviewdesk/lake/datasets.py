"""The lake's Parquet datasets. Each batch has one file in its dataset, and one in each other that it has rows for.

A row that equals a stored one is kept as a reference to it. Any other good row is stored, even if it repeats an earlier
key. Keys are deduplicated when the warehouse is built, so a retraction lets the next row or reference take over. Only a
repeat can turn out to be a conflict, so only repeats, waiting rows and bad rows keep `raw`, their text in the columns
that were read.
"""

from dataclasses import dataclass

import pyarrow as pa

from reviewdesk.scoring.photo_measures import MEASURES

TEXT, NUMBER, FLAG, TIME = pa.string(), pa.float64(), pa.bool_(), pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Dataset:
    name: str
    key: tuple[str, ...]
    columns: dict[str, pa.DataType]
    time: str | None = None  # a row waits while this column is in the future

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({"batch": TEXT, "sequence": pa.int32(), "line": pa.int64(), **self.columns, "raw": TEXT})


# The columns that deciding and sampling fill in. A later duplicate of the case inherits them.
DECISION = {
    "logits": pa.list_(NUMBER),
    "release": TEXT,
    "decided_at": TIME,
    "predicted_class": TEXT,
    "confidence": NUMBER,
    "selection_score": FLAG,
    "decision": TEXT,
    "reason": TEXT,
    "audited": FLAG,
    "audit_probability": NUMBER,
    "second_review": FLAG,
    "show_prediction": FLAG,
}
DECISIONS = Dataset(
    "decisions",
    ("case_id",),
    {
        "case_id": TEXT,
        "receipt_id": TEXT,
        "received_at": TIME,
        "device": TEXT,
        "urgent": FLAG,
        "slices": pa.map_(TEXT, TEXT),
        "label": TEXT,
        "from_image": FLAG,
        "image": TEXT,
        "model_revision": TEXT,
        "logged_class": TEXT,
        "logged_confidence": NUMBER,
        "logged_decision": TEXT,
        **DECISION,
        **dict.fromkeys(MEASURES, NUMBER),
    },
    "received_at",
)
REVIEWS = Dataset(
    "reviews",
    ("case_id", "reviewer", "finished_at"),
    {
        "case_id": TEXT,
        "reviewer": TEXT,
        "label": TEXT,
        "started_at": TIME,
        "finished_at": TIME,
        "prediction_shown": FLAG,
    },
    "finished_at",
)
OUTCOMES = Dataset(
    "outcomes",
    ("case_id", "source", "observed_at"),
    {"case_id": TEXT, "observed_at": TIME, "source": TEXT, "label": TEXT, "result": TEXT, "audit_probability": NUMBER},
    "observed_at",
)
ROSTER = Dataset(
    "roster", (), {"starts_at": TIME, "ends_at": TIME, "reviewers": NUMBER, "cases_per_reviewer_hour": NUMBER}
)
QUARANTINE = Dataset("quarantine", (), {"reason": TEXT, "column_name": TEXT})
# Run-length encoded: `rows` lines from `line` on equal those from `origin_line` on in the batch with sequence `origin`.
REFERENCES = Dataset("references", (), {"origin": pa.int32(), "origin_line": pa.int64(), "rows": pa.int64()})
WAITING = Dataset("waiting", (), {})  # its files also have the columns of their input, as parsed

BY_KIND = {"receipts": DECISIONS, "scores": DECISIONS, "reviews": REVIEWS, "outcomes": OUTCOMES, "roster": ROSTER}
