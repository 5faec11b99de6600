"""Post-stratification weights, which give a labelled set the device mix of the traffic."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from reviewdesk.errors import UsageError

FEW_RECEIPTS = 10
STRAY_TRAFFIC = 0.02


@dataclass(frozen=True)
class Mix:
    """How the labelled cases represent the traffic. Shares are of all traffic."""

    weights: dict[str, float]  # of one case of each labelled device that is not always reviewed
    reviewed: float  # the share that is always reviewed
    unlabelled: dict[str, float]  # devices with much traffic and no labels: nothing can be certified
    stray: dict[str, float]  # devices with little traffic and few labels or none: outside the guarantee


def weigh(
    cases: Mapping[str, int],
    receipts: Mapping[str, int],
    traffic: Mapping[str, float] | None,
    always_review: Collection[str],
) -> Mix:
    """Weight each device by its share of the traffic over its share of the labelled cases.

    Real traffic has a tail of rare devices that no labelled set covers. Those with under `FEW_RECEIPTS` receipts are
    left unweighted, as long as together they are at most `STRAY_TRAFFIC` of the traffic.
    """
    labelled = {device: count for device, count in cases.items() if device not in always_review}
    shares = _shares(cases if traffic is None else traffic)
    reviewed = sum(shares.pop(device, 0.0) for device in sorted(set(always_review)))
    if traffic is None or not shares:
        return Mix(dict.fromkeys(labelled, 1.0), reviewed, {}, {})

    scale = sum(labelled.values()) / sum(shares.values())
    weights = {
        device: scale * share / labelled[device] if device in labelled else np.inf for device, share in shares.items()
    }
    stray, room = {}, STRAY_TRAFFIC + 1e-12
    for device in sorted(shares, key=lambda device: (-weights[device], shares[device], device)):
        thin = receipts.get(device, 0) < FEW_RECEIPTS and weights[device] > 1
        if thin and shares[device] <= room:
            room -= shares[device]
            stray[device], weights[device] = shares[device], 1.0

    unlabelled = {device: shares[device] for device in sorted(shares) if np.isinf(weights[device])}
    # With no labelled device in the traffic there is no mix to match, and the observed figures are still worth showing.
    absent = 0.0 if shares.keys() & labelled.keys() else 1.0
    return Mix({device: weights.get(device, absent) for device in labelled}, reviewed, unlabelled, stray)


def _shares(counts: Mapping[str, float]) -> dict[str, float]:
    for device, count in counts.items():
        if not 0 <= count < np.inf:
            raise UsageError(f"mix gives {count} for {device!r}. Give each device its number of cases, or its share.")
    total = sum(sorted(counts.values()))
    if total == 0:
        raise UsageError("mix holds no traffic. Leave it out to use the labelled cases' own device mix.")
    return {device: count / total for device, count in sorted(counts.items()) if count > 0}
