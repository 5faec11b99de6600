"""The labelled set: captures whose class is known because it was generated."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from random import Random

from reviewdesk.demo.captures import CLASSES, DEVICES, Shot, shoot
from reviewdesk.demo.owned_files import LABELLED, write_csv
from reviewdesk.demo.receipts import Receipt
from reviewdesk.inbox.labelled_file import BOX

CLASS_SHARES = (0.5, 0.28, 0.22)  # richer in defects than the traffic, as labelled sets tend to be


def write_labelled(root: Path, receipts: Sequence[Receipt], cases: int) -> Path:
    """Capture the receipts round robin until there are `cases`, and write the file for `split`.

    Each receipt gets about as many captures, since very unequal cluster sizes would weaken the bound on risk.
    """
    rng = Random("labelled")
    captured = list(islice(cycle(receipts), max(cases, len(receipts))))
    devices = rng.choices(DEVICES, [device.share for device in DEVICES], k=len(captured))
    labels = rng.choices(CLASSES, CLASS_SHARES, k=len(captured))
    plans = zip(captured, devices, labels, strict=True)
    shots = [Shot(f"demo-labelled-{number:05d}", *plan) for number, plan in enumerate(plans)]
    rows = [
        {
            "case_id": shot.case_id,
            "receipt_id": shot.receipt.id,
            "device": shot.device.name,
            "label": shot.label,
            "image": shot.image,
            **{side: round(fraction, 4) for side, fraction in zip(BOX, defect or (), strict=False)},
        }
        for shot, defect in zip(shots, shoot(shots, root, "Capturing the labelled set"), strict=True)
    ]
    write_csv(root / LABELLED, rows)
    return root / LABELLED
