"""The golden test of a release without a model: generated scores, and its policy's decisions on them."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from reviewdesk.scoring.policy import STORED_SCORES, Policy

FILE = "fixed_scores.json"
CASES = 12


def record(release: Path, policy: Policy) -> None:
    classes = len(policy.classes)
    if policy.selection_score:
        confidences = policy.threshold + np.arange(CASES) - CASES // 2
        scores = [{"logged_class": policy.classes[0], "logged_confidence": value} for value in confidences.tolist()]
    else:
        widest = 16 if policy.min_log_odds is None else 2 * policy.min_log_odds
        margins = np.linspace(0.1, widest, CASES) * policy.temperature  # from near a tie to past the threshold
        logits = np.eye(classes)[np.arange(CASES) % classes] * margins[:, None]
        scores = [{"logits": row} for row in logits.tolist()]
    scores.append({"fallback": "missing_scores"})
    (release / FILE).write_text(json.dumps({"scores": scores, "decisions": _decide(scores, policy)}) + "\n", "utf-8")


def differences(release: Path, policy: Policy) -> int:
    """The number of cases whose decision or confidence differs from the recorded one."""
    recorded = json.loads((release / FILE).read_bytes())
    pairs = zip(recorded["decisions"], _decide(recorded["scores"], policy), strict=True)
    return sum(
        not math.isclose(old.pop("confidence") or 0, new.pop("confidence") or 0) or old != new for old, new in pairs
    )


def _decide(scores: list[dict[str, Any]], policy: Policy) -> list[dict[str, Any]]:
    predictions = policy.predict_stored(pa.Table.from_pylist(scores, STORED_SCORES))
    return policy.decide(predictions).drop_columns("logits").to_pylist()
