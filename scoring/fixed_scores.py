"""The golden test of a release without a model: generated scores, and its policy's decisions on them."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reviewdesk.scoring.policy import SATURATED, STORED_SCORES, Policy

FILE = "fixed_scores.json"
CASES = 12
NEAR = np.array([-0.01, 0.01])


def record(release: Path, policy: Policy) -> None:
    scores = [*_spread(policy), {"fallback": "missing_scores"}]
    for device, cutoff in policy.device_cutoffs.items():
        scores += [row | {"device": device} for row in _on_each_side(policy, cutoff)]
    (release / FILE).write_text(json.dumps({"scores": scores, "decisions": _decide(scores, policy)}) + "\n", "utf-8")


def differences(release: Path, policy: Policy) -> int:
    """The number of cases whose decision or confidence differs from the recorded one."""
    recorded = json.loads((release / FILE).read_bytes())
    pairs = zip(recorded["decisions"], _decide(recorded["scores"], policy), strict=True)
    return sum(
        not math.isclose(old.pop("confidence") or 0, new.pop("confidence") or 0) or old != new for old, new in pairs
    )


def _spread(policy: Policy) -> list[dict[str, Any]]:
    """Scores from near a tie to past the default threshold."""
    if policy.selection_score:
        return _logged(policy, policy.threshold + np.arange(CASES) - CASES // 2)
    widest = 16 if policy.min_log_odds is None else 2 * policy.min_log_odds
    return _logits(policy, np.linspace(0.1, widest, CASES))


def _on_each_side(policy: Policy, cutoff: float) -> list[dict[str, Any]]:
    """Scores just under and just over a device's cutoff."""
    if policy.selection_score:
        return _logged(policy, cutoff + NEAR)
    confidence = np.clip(cutoff, 1 / len(policy.classes), SATURATED)
    log_odds = cutoff if cutoff > 1 else np.log(confidence / (1 - confidence))
    return _logits(policy, log_odds + np.log(len(policy.classes) - 1) + NEAR)


def _logged(policy: Policy, confidences: NDArray[np.float64]) -> list[dict[str, Any]]:
    return [{"logged_class": policy.classes[0], "logged_confidence": value} for value in confidences.tolist()]


def _logits(policy: Policy, margins: NDArray[np.float64]) -> list[dict[str, Any]]:
    """Each class in turn leads the others by a margin, after temperature scaling."""
    leading = np.eye(len(policy.classes))[np.arange(len(margins)) % len(policy.classes)]
    return [{"logits": row} for row in (leading * margins[:, None] * policy.temperature).tolist()]


def _decide(scores: list[dict[str, Any]], policy: Policy) -> list[dict[str, Any]]:
    predictions = policy.predict_stored(pa.Table.from_pylist(scores, STORED_SCORES))
    devices = pa.array([row.get("device") for row in scores], pa.string())
    return policy.decide(predictions, devices).drop_columns("logits").to_pylist()
