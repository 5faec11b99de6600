"""From the measurements of single cases to the audit's result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from reviewdesk.explain.measuring import Measured
from reviewdesk.lake.store import Record
from reviewdesk.stats import occlusion_effects as stats
from reviewdesk.stats.occlusion_effects import MIN_CASES, Effect
from reviewdesk.stats.regions import FAULTS
from reviewdesk.wording import listed


def rows_of(cases: Sequence[Measured]) -> list[Record]:
    """The lake's rows: one per case and baseline."""
    rows = []
    for measured in cases:
        case, candidate, regions = measured.case, measured.case.candidate, measured.regions
        row: dict[str, Any] = {name: getattr(candidate, name) for name in ("case_id", "population", "device")}
        row |= {"true_class": candidate.label, "predicted_class": case.predicted_class, "confidence": case.confidence}
        row |= {"untested": measured.untested, "defect_box": regions and regions.defect}
        if regions and not measured.untested:
            row |= {"background_boxes": regions.backgrounds, "ink": regions.ink}
            row |= {"background_ink": regions.background_ink}
        rows += [row | {"baseline": name} | vars(reading) for name, reading in measured.readings.items()]
    return rows


def conclude(rows: Sequence[Record], classes: Sequence[str], baselines: Sequence[str]) -> Record:
    effects = sorted(_effects(rows), key=lambda effect: (classes.index(effect.label), not effect.right))
    maps = [found for name in baselines if (found := _randomisation(name, rows))]
    verdict, reason = stats.verdict(effects, {found["baseline"]: found["rank_correlation"] for found in maps})
    tested = stats.tested(effects)
    untested = {label: _why_untested(label, rows, effects) for label in classes if label not in tested}
    if untested:
        reason += f" Not tested: {listed(untested, most=10)}."
    return {
        "verdict": verdict,
        "reason": reason,
        "tested_classes": list(tested),
        "untested_classes": untested,
        "effects": [asdict(effect) for effect in effects],
        "disagreements": list(_disagreements(effects)),
        "randomisation": maps,
        "notes": list(_cautions(tested, maps)),
    }


def _cautions(tested: dict[str, list[Effect]], maps: Sequence[Record]) -> Iterator[str]:
    """What the verdict's rule does not weigh."""
    for label, each in tested.items():
        if all(effect.peak_in_box is not None and effect.peak_in_box < 0.5 for effect in each):
            yield f"Most maps of {label} peak away from the defect, so the model may read something else as well."
        if any(effect.shown for effect in each) and all(effect.defect_effect <= 0 for effect in each):
            yield f"Hiding the defects of {label} does not lower the target logit: the excess is from the backgrounds."
    if maps and all(found["both_flat"] == found["cases"] for found in maps):
        yield "Every map is flat, with the model's weights and with random ones, so none is evidence. Raise --patch."


def _effects(rows: Sequence[Record]) -> Iterator[Effect]:
    groups = defaultdict(list)
    for row in rows:
        if row["untested"] is None:
            groups[row["true_class"], row["true_class"] == row["predicted_class"], row["baseline"]].append(row)
    for (label, right, baseline), group in groups.items():
        means = {name: fmean(row[name] for row in group) for name in ("defect_effect", "background_effect", "excess")}
        low, high = stats.paired_interval([row["excess"] for row in group])
        peaks = [row["peak_in_box"] for row in group if row["peak_in_box"] is not None]
        yield Effect(
            label,
            right,
            baseline,
            len(group),
            **means,
            low=low,
            high=high,
            alters=fmean(row["alters"] for row in group) >= 0.5,
            peak_in_box=fmean(peaks) if peaks else None,
        )


def _randomisation(baseline: str, rows: Sequence[Record]) -> Record | None:
    """Cases whose maps are both flat are left out of the mean, or they would hide the others."""
    compared = [
        row["rank_correlation"]
        for row in rows
        if row["baseline"] == baseline and row["map"] is not None and row["randomised_map"] is not None
    ]
    if not compared:
        return None
    values = [value for value in compared if value is not None]
    flat = len(compared) - len(values)
    return {"baseline": baseline, "cases": len(compared), "both_flat": flat, "rank_correlation": fmean(values or [0])}


def _why_untested(label: str, rows: Sequence[Record], effects: Sequence[Effect]) -> str:
    faults = Counter(row["untested"] for row in rows if row["true_class"] == row["predicted_class"] == label)
    count = max((effect.cases for effect in effects if effect.label == label and effect.right), default=0)
    if not faults:
        return "the sample has no confident right case"
    if not count:
        return f"no region to test, as its cases have {FAULTS[faults.most_common(1)[0][0]]}"
    if count < MIN_CASES:
        return f"a test needs {MIN_CASES} confident right cases with a region, and the sample has {count}"
    return "neither baseline alters its defects; try other --baselines"


def _disagreements(effects: Sequence[Effect]) -> Iterator[str]:
    for pair in zip(effects[::2], effects[1::2], strict=True):
        without, shown = sorted(pair, key=lambda effect: effect.shown)
        if shown.shown and not without.shown:
            yield (
                f"For {'right' if shown.right else 'wrong'} cases of {shown.label}, {shown.baseline} shows an effect "
                f"and {without.baseline} does not{'' if without.alters else ', but it hardly alters those defects'}."
            )
