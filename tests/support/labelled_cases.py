"""Labelled cases whose right threshold can be worked out by hand, and a project to build releases in."""

from itertools import count

from sandbox import CLASSES, WEEKDAY_SHIFT

POPULATIONS = ("calibration", "threshold", "test")
NO_CHECKS = "rate = 0\nconfirm = false"
_ids = count()


def block(cases, confidence, wrong=0, device="phone", populations=POPULATIONS, **more):
    """So many receipts in each population, predicted `readable` at one confidence. The wrong ones are `blurred`."""
    scores = {"predicted_class": "readable", "confidence": confidence} if confidence is not None else {}
    return [
        {"case_id": (name := f"c{next(_ids)}"), "receipt_id": name, "device": device, "population": population}
        | {"label": CLASSES[number < wrong], **scores, **more}
        for population in populations
        for number in range(cases)
    ]


def sound(**more):
    """At 0.99, coverage is 80% and risk 0. At 0.6, risk is 10%."""
    return block(400, 0.99, **more) + block(100, 0.6, wrong=50, **more)


def labelled(box, rows, settings=""):
    """The project, with these cases split, and 80 reviewer hours a week at 30 cases each."""
    box.configure(f"{settings}\n{WEEKDAY_SHIFT}", audit=NO_CHECKS)
    box.command("split", box.write("../labelled.csv", rows))
    return box


def build(box, *options, exits=0, cases_per_day=1200):
    volume = ["--cases-per-day", cases_per_day] if cases_per_day else []
    return box.json("release", "build", *volume, *options, exits=exits)
