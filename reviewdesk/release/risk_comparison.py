"""Two policies' risk on the same cases of the production sample, for `release replay`."""

from typing import Any, Literal, TypedDict, cast

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.release.sample_errors import assess_sample, receipt_codes, weigh_sample
from reviewdesk.release.sample_scores import ScoredSample
from reviewdesk.settings.schema import PolicySettings
from reviewdesk.stats.arrays import Mask
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.paired_risk import Side, risk_difference

MAX_UNLABELLED = 0.5  # of what a policy accepts. Beyond that, the labelled part says too little of its risk


class RiskComparison(TypedDict):
    active: float
    candidate: float
    difference: float  # the candidate's risk less the active release's
    difference_low: float
    difference_high: float
    better: Literal["active", "candidate"] | None  # which has the lower risk, if the interval tells
    active_low: float
    active_high: float
    candidate_low: float
    candidate_high: float
    max_risk: float
    first_day: str
    last_day: str
    sampled: int
    left_out: int


def compare_risk(
    sample: ScoredSample, sides: dict[str, tuple[pa.Table, Mask]], limits: PolicySettings
) -> RiskComparison | None:
    """`sides` has the `active` and the `candidate` predictions, and what each accepts. None if the labels can't say."""
    if sample.bias:
        return None
    cases, rates, assurance = sample.cases, sample.rates, limits.assurance
    weight = cases["weight"].to_numpy()
    old, new = (Side(accepted, assess_sample(own, rates)) for own, accepted in (sides["active"], sides["candidate"]))
    for side in (old, new):
        if weight @ (side.accepted & ~side.labels.labelled) >= MAX_UNLABELLED * (weight @ side.accepted):
            return None
    figures: dict[str, Any] = {}
    for name, (own, accepted) in sides.items():
        found = estimate_risk(weigh_sample(own, accepted.astype(float), rates), 1, assurance)
        figures |= {name: found["risk"], f"{name}_low": found["risk_low"], f"{name}_high": found["risk_high"]}
    same = pc.equal(*(own["predicted_class"] for own, _ in sides.values())).fill_null(False).to_numpy()
    value, low, high = risk_difference(old, new, same, weight, receipt_codes(cases), rates, assurance)
    days = pc.min_max(cases["day"])
    figures |= {
        "difference": value,
        "difference_low": low,
        "difference_high": high,
        "better": "candidate" if high < 0 else "active" if low > 0 else None,
        "max_risk": limits.max_risk,
        "first_day": str(days["min"].as_py()),
        "last_day": str(days["max"].as_py()),
        "sampled": int(old.labels.labelled.sum()),
        "left_out": sample.left_out,
    }
    return cast(RiskComparison, figures)
