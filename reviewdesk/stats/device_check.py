"""The device check: a threshold that meets the target overall must not significantly exceed it on one device."""

import numpy as np
from numpy.typing import ArrayLike

from reviewdesk.stats.arrays import Mask
from reviewdesk.stats.bounds import Tally, within
from reviewdesk.stats.estimation import RiskEstimate, estimate_risk
from reviewdesk.stats.labelled_cases import LabelledCases


class DeviceVerdict(RiskEstimate):
    verdict: str


def judge_devices(
    cases: LabelledCases, threshold: float, max_risk: float, assurance: float = 0.95
) -> dict[str, DeviceVerdict]:
    """A verdict on each labelled device that is not always reviewed, in order of name.

    `failed`: a one-sided test, Bonferroni-corrected for the number of devices, puts its risk over the target.
    `passed`: its own upper bound is within the target. Otherwise `unproven`. The family-wise error rate at a given
    threshold is at most 1 - `assurance`. The test is exact where the device's estimate is `exact`.
    """
    verdicts: dict[str, DeviceVerdict] = {}
    for name, own in cases.by_device.items():
        estimate, verdict = estimate_risk(own, threshold, assurance), "unproven"
        if _fails(own.tally([threshold]), max_risk, assurance, len(cases.devices))[0]:
            verdict = "failed"
        elif estimate["at_most"] is not None and estimate["at_most"] <= max_risk:
            verdict = "passed"
        verdicts[name] = {"verdict": verdict, **estimate}
    return verdicts


def failing_devices(
    cases: LabelledCases, cutoffs: ArrayLike, max_risk: float, assurance: float = 0.95
) -> list[list[str]]:
    """The devices that rule out each of the candidate `cutoffs`. A cutoff with none may be the threshold.

    A stricter cutoff accepts fewer cases, and can escape the test by low power alone. So a device that fails at one
    candidate rules out the stricter ones too, except where its observed risk meets the target or none of its cases is
    accepted. Give only cutoffs that meet the other limits: at laxer ones, sound devices fail too.
    """
    candidates = np.asarray(cutoffs, np.float64)
    failing: list[list[str]] = [[] for _ in candidates]
    for name, own in cases.by_device.items():
        tally = own.tally(candidates)
        first_failure = candidates[_fails(tally, max_risk, assurance, len(cases.devices))].min(initial=np.inf)
        cleared = within(tally.risk, max_risk) | (tally.accepted == 0)
        for index in np.flatnonzero((candidates >= first_failure) & ~cleared):
            failing[index].append(name)
    return failing


def _fails(tally: Tally, max_risk: float, assurance: float, devices: int) -> Mask:
    return tally.lower(1 - (1 - assurance) / devices) > max_risk
