"""A policy's predictions on the production sample, and what the labels say about them."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import MAX_DEVICES, POOL
from reviewdesk.release.case_scores import accepted_by
from reviewdesk.scoring.policy import Policy
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.sampled_cases import DeskRates, LabelAssessment, SampledCases, assess_labels, sampled_cases


def assess_sample(cases: pa.Table, rates: DeskRates) -> LabelAssessment:
    statuses = cases["status"].unique()
    status = np.array(statuses.to_pylist(), str)[pc.index_in(cases["status"], statuses).to_numpy()]
    wrong = pc.not_equal(cases["predicted_class"], cases["label"]).fill_null(True).to_numpy()
    as_decided = pc.equal(cases["predicted_class"], cases["decided_class"]).fill_null(False).to_numpy()
    return assess_labels(status, wrong, as_decided, cases["was_accepted"].to_numpy(), cases["weight"].to_numpy(), rates)


def weigh_sample(cases: pa.Table, score: Floats, rates: DeskRates, always_review: Collection[str] = ()) -> SampledCases:
    weight, devices = cases["weight"].to_numpy(), _pooled_devices(cases, always_review)
    return sampled_cases(
        score, assess_sample(cases, rates), weight, rates, receipt_codes(cases), devices, always_review
    )


def weigh_decisions(cases: pa.Table, policy: Policy, rates: DeskRates) -> SampledCases:
    """The sample with a score of 1 for the cases that the policy accepts, and 0 for the others."""
    return weigh_sample(cases, accepted_by(policy, cases).astype(float), rates)


def receipt_codes(cases: pa.Table) -> np.ndarray:
    return cases["receipt_id"].combine_chunks().dictionary_encode().indices.to_numpy()


def _pooled_devices(cases: pa.Table, unpooled: Collection[str]) -> np.ndarray:
    names = cases["device"].unique()
    code, devices = pc.index_in(cases["device"], names).to_numpy(), np.array(names.to_pylist(), object)
    small = np.argsort(-np.bincount(code, cases["weight"].to_numpy()), kind="stable")[MAX_DEVICES:]
    devices[small] = [name if name in unpooled else POOL for name in devices[small]]
    return devices[code]
