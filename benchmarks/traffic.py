"""A generated log of scored cases, with the columns that the peers' scripts read."""

import numpy as np
import pyarrow as pa

CLASSES = ["readable", "blurred", "cut_off"]
DEVICES = {"phone-a": 0.4, "phone-b": 0.3, "scanner": 0.15, "kiosk": 0.1, "fax": 0.05}


def scored_log(
    cases: int,
    first_day: np.datetime64,
    days: int,
    seed: int = 0,
    labelled: float = 0.15,
    classes: list[str] = CLASSES,
    devices: dict[str, float] = DEVICES,
) -> pa.Table:
    """Random ids, so that no range of them can be skipped; calibrated probabilities; a label beside some cases."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(cases, len(classes)))
    shares = 1 / np.arange(1, len(classes) + 1) ** 1.8
    lead = rng.gamma(6, 1.2, cases) + np.log(len(classes) / 3)
    logits[np.arange(cases), rng.choice(len(classes), cases, p=shares / shares.sum())] += lead
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    truth = (rng.random((cases, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    seconds = np.sort(rng.integers(days * 86_400, size=cases)).astype("timedelta64[s]")
    return pa.table(
        {
            "case_id": pa.array(rng.integers(2**62, size=cases)).cast(pa.string()),
            "received_at": (first_day + seconds).astype("datetime64[us]"),
            "device": pa.array(list(devices)).take(rng.choice(len(devices), cases, p=list(devices.values()))),
            **{f"prob_{name}": probabilities[:, index] for index, name in enumerate(classes)},
            "label": pa.array(classes).take(pa.array(truth, mask=rng.random(cases) > labelled)),
        }
    )
