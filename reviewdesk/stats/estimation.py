"""Coverage and risk at a threshold that was frozen before the cases were seen."""

from typing import TypedDict

import numpy as np

from reviewdesk.stats.labelled_cases import LabelledCases


class RiskEstimate(TypedDict):
    """Counts are of labelled cases; coverage and risk are for the traffic's mix. Risks are None if none is accepted."""

    cases: int
    accepted: int
    accepted_receipts: int
    errors: int
    coverage: float | None  # None for an empty population
    risk: float | None
    risk_low: float | None  # two-sided
    risk_high: float | None
    at_least: float | None  # one-sided
    at_most: float | None
    exact: bool
    reviews_per_100: float | None


def estimate_risk(cases: LabelledCases, threshold: float, assurance: float = 0.95) -> RiskEstimate:
    """Risk per case, with a Clopper-Pearson interval and one-sided bounds at confidence level `assurance`."""
    tally = cases.tally([threshold])
    accepted = int(cases.accepted(threshold))
    coverage = float(cases.share(tally.accepted[0])) if cases.devices or cases.mix.reviewed else None
    each_side = (1 + assurance) / 2

    def defined(values: np.ndarray) -> float | None:
        return float(values[0]) if tally.accepted[0] > 0 else None

    return RiskEstimate(
        cases=len(cases.confidence),
        accepted=accepted,
        accepted_receipts=int(np.count_nonzero(np.bincount(cases.receipt[:accepted]))),
        errors=int(cases.errors[:accepted].sum()),
        coverage=coverage,
        risk=defined(tally.risk),
        risk_low=defined(tally.lower(each_side)),
        risk_high=defined(tally.upper(each_side)),
        at_least=defined(tally.lower(assurance)),
        at_most=defined(tally.upper(assurance)),
        exact=cases.exact and not cases.noise.spurious_high,
        reviews_per_100=None if coverage is None else max(100 * (1 - coverage), 0),
    )
