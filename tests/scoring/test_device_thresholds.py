import json
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from reviewdesk.scoring import fixed_scores
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.policy import SATURATED
from reviewdesk.scoring.precision import doubtful
from reviewdesk.scoring.release import load_release
from reviewdesk.scoring.release_writer import write_release

BLANK = Manifest(classes=["x", "y"], threshold=1, preprocessing={})
MANIFEST = BLANK.with_cutoffs(40.0, {"lax": 0.5, "usual": 0.9, "saturated": 40.0}, has_logits=True)


def test_each_device_is_decided_by_its_own_threshold_and_any_other_by_the_strictest(tmp_path):
    policy = load_release(write_release(tmp_path, MANIFEST).folder).policy
    predictions = policy.predict(np.array([[1.0, 0], [3, 0], [39, 0], [41, 0]]), pa.nulls(4))

    def accepted(device):
        devices = pa.chunked_array([pa.array([device] * 4, pa.string())])
        return policy.decide(predictions, devices)["decision"].to_pylist().count("accept")

    assert [accepted(device) for device in ("lax", "usual", "saturated", "new", None)] == [4, 3, 1, 1, 1]
    assert policy.device_thresholds == {"lax": 0.5, "usual": 0.9, "saturated": SATURATED}


def test_a_selection_score_over_one_is_no_log_odds():
    manifest = BLANK.with_cutoffs(40.0, {"a": 40.0}, has_logits=False)
    assert (manifest.threshold, manifest.min_log_odds, manifest.device_thresholds) == (40, None, {"a": 40})


def test_lower_precision_scores_again_near_any_devices_threshold():
    gaps = [math.log(9) - 0.05, math.log(9) + 0.2, 39.95, 45]
    assert doubtful(np.array([[gap, 0] for gap in gaps]), MANIFEST.policy, 0.1).tolist() == [True, False, True, False]


def test_the_fixed_scores_notice_a_moved_device_threshold(tmp_path):
    fixed_scores.record(tmp_path, policy := MANIFEST.policy)
    assert len(json.loads((tmp_path / fixed_scores.FILE).read_text())["scores"]) == 13 + 2 * 3
    assert fixed_scores.differences(tmp_path, policy) == 0
    moved = replace(policy, device_thresholds={**policy.device_thresholds, "usual": 0.91})
    assert fixed_scores.differences(tmp_path, moved) == 1
