"""Aggregate the measurements of single cases into the occlusion test's result."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from reviewdesk.explain.measuring import OcclusionRow
from reviewdesk.explain.protocol import Protocol
from reviewdesk.stats import occlusion_effects as stats
from reviewdesk.stats.occlusion_effects import MIN_CASES, Effect
from reviewdesk.stats.regions import FAULTS
from reviewdesk.wording import listed


@dataclass(frozen=True)
class Randomisation:
    """The comparison of one baseline's maps with those of random weights."""

    baseline: str
    cases: int
    both_flat: int  # cases whose two maps are both constant, and so have no correlation
    rank_correlation: float | None  # the mean over the other cases, if there are any


@dataclass(frozen=True)
class Findings:
    verdict: str
    reason: str
    tested_classes: list[str]
    untested_classes: dict[str, str]  # with the reason for each
    effects: list[Effect]
    disagreements: list[str]
    randomisation: list[Randomisation]
    notes: list[str]


@dataclass(frozen=True)
class SampleCounts:
    candidates: int
    screened: int
    right: int
    wrong: int
    mapped: int
    devices: list[str]


@dataclass(frozen=True)
class Explanation(Findings):
    """The result of `reviewdesk explain`. `asdict` gives its JSON and its ledger record."""

    explanation: int
    release: str
    created_at: str
    protocol: Protocol
    sample: SampleCounts
    forward_passes: int
    report: str


def conclude(rows: Sequence[OcclusionRow], classes: Sequence[str], baselines: Sequence[str]) -> Findings:
    effects = sorted(_effects(rows), key=lambda effect: (classes.index(effect.label), not effect.right))
    checks = [check for name in baselines if (check := _randomisation(name, rows))]
    verdict, reason = stats.verdict(effects, [check.rank_correlation for check in checks])
    tested = stats.tested(effects)
    untested = {label: _why_untested(label, rows, effects) for label in classes if label not in tested}
    if untested:
        reason += f" Not tested: {listed(untested, most=10)}."
    disagreements, notes = list(_disagreements(effects)), list(_cautions(tested, checks))
    return Findings(verdict, reason, list(tested), untested, effects, disagreements, checks, notes)


def _cautions(tested: dict[str, list[Effect]], checks: Sequence[Randomisation]) -> Iterator[str]:
    """Notes that help to interpret the verdict."""
    for label, each in tested.items():
        if all(effect.peak_in_box is not None and effect.peak_in_box < 0.5 for effect in each):
            yield f"Most maps of {label} peak away from the defect, so the model may read something else as well."
        if any(effect.significant for effect in each) and all(effect.defect_effect <= 0 for effect in each):
            yield f"Hiding the defects of {label} does not lower the target logit: the excess is from the backgrounds."
    if checks and all(check.rank_correlation is None for check in checks):
        yield "Every map is flat, with the model's weights and with random ones, so none is evidence. Raise --patch."


def _effects(rows: Sequence[OcclusionRow]) -> Iterator[Effect]:
    groups = defaultdict(list)
    for row in rows:
        if row["untested"] is None:
            groups[row["true_class"], row["true_class"] == row["predicted_class"], row["baseline"]].append(row)
    for key, group in groups.items():
        low, high = stats.paired_interval([row["excess"] for row in group])
        peaks = [row["peak_in_box"] for row in group if "peak_in_box" in row]
        yield Effect(
            *key,
            cases=len(group),
            defect_effect=fmean(row["defect_effect"] for row in group),
            background_effect=fmean(row["background_effect"] for row in group),
            excess=fmean(row["excess"] for row in group),
            low=low,
            high=high,
            alters=fmean(row["alters"] for row in group) >= 0.5,
            peak_in_box=fmean(peaks) if peaks else None,
        )


def _randomisation(baseline: str, rows: Sequence[OcclusionRow]) -> Randomisation | None:
    compared = [row for row in rows if row["baseline"] == baseline and "map" in row and "randomised_map" in row]
    values = [value for row in compared if (value := row["rank_correlation"]) is not None]
    mean = fmean(values) if values else None
    return Randomisation(baseline, len(compared), len(compared) - len(values), mean) if compared else None


def _why_untested(label: str, rows: Sequence[OcclusionRow], effects: Sequence[Effect]) -> str:
    faults = Counter(row["untested"] or "" for row in rows if row["true_class"] == row["predicted_class"] == label)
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
        without, shown = sorted(pair, key=lambda effect: effect.significant)
        if shown.significant and not without.significant:
            yield (
                f"For {'right' if shown.right else 'wrong'} cases of {shown.label}, {shown.baseline} shows an effect "
                f"and {without.baseline} does not{'' if without.alters else ', but it hardly alters those defects'}."
            )
