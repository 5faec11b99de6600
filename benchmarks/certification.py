"""Check the certified threshold by simulation on real model outputs, and time it on a million cases.

    python benchmarks/certification.py [--draws N]

The public data's folder is REVIEWDESK_SHARED (default ../shared). A file's rows are the whole truth, and labelled sets
are drawn from them with replacement. The tests run the same scenarios with fewer draws.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, log2

import numpy as np
from public_data import FILES, read_scores
from scipy.special import bdtr

from reviewdesk import certify, fit_temperature
from reviewdesk.stats.device_check import failing_devices
from reviewdesk.stats.labelled_cases import labelled_cases

TARGET = 0.02
ROWS = [("VGG", 1000), ("VGG", 5000), ("Wide ResNet", 1000), ("Wide ResNet", 5000), ("IMDB", 5000)]


@dataclass(frozen=True)
class Truth:
    """Every receipt that there is."""

    confidence: np.ndarray
    errors: np.ndarray
    captures: np.ndarray  # identical ones, of each receipt
    devices: np.ndarray | None = None
    labelled: np.ndarray | None = None  # each receipt's chance of being drawn; equal by default
    mix: dict[str, float] | None = None

    def draw(self, rng, receipts):
        """Confidence, errors, groups and devices of a labelled set."""
        drawn = rng.choice(len(self.errors), receipts, p=self.labelled)
        groups = np.repeat(np.arange(receipts), self.captures[drawn])
        rows = drawn[groups]
        return self.confidence[rows], self.errors[rows], groups, None if self.devices is None else self.devices[rows]

    def at(self, threshold):
        """True coverage and risk, per case of the traffic."""
        weight = self.captures.astype(float)
        for device, share in (self.mix or {}).items():
            weight[self.devices == device] *= share / weight[self.devices == device].sum()
        accepted = weight * (self.confidence >= (np.inf if threshold is None else threshold))
        return accepted.sum() / weight.sum(), accepted[self.errors].sum() / (accepted.sum() or 1)


def read_truth(name):
    probabilities, labels = read_scores(name)
    return Truth(probabilities.max(axis=1), probabilities.argmax(axis=1) != labels, np.ones(len(labels), int))


def five_captures(truth):
    return replace(truth, captures=5 * truth.captures)


def misjudged_captured(truth, times):
    return replace(truth, captures=np.where(truth.errors, times, 1))


def uneven_captures(truth):
    """Most receipts once or twice, and a few a dozen times."""
    return replace(truth, captures=np.random.default_rng(0).geometric(np.where(truth.errors, 0.35, 0.6)))


def rare_bad_device(truth, labels=0.05, traffic=0.4):
    """A second device, on which each misjudged receipt is three times as common."""
    count = len(truth.errors)
    rows = np.concatenate([np.arange(count), np.repeat(np.arange(count), np.where(truth.errors, 3, 1))])
    bad = np.arange(len(rows)) >= count
    return Truth(
        truth.confidence[rows],
        truth.errors[rows],
        truth.captures[rows],
        devices=np.where(bad, "bad", "good"),
        labelled=np.where(bad, labels / bad.sum(), (1 - labels) / count),
        mix={"bad": traffic, "good": 1 - traffic},
    )


SCENARIOS = {
    "Five identical captures of each receipt": five_captures,
    "Misjudged receipts captured twice": partial(misjudged_captured, times=2),
    "Uneven captures, more of the misjudged": uneven_captures,
    "Bad device: 5% of labels, 40% of traffic": rare_bad_device,
}


def with_pilot(truth, cases, pilot):
    confidence, errors, groups, devices = cases
    return certify(confidence, errors, TARGET, pilot=pilot, groups=groups, devices=devices, mix=truth.mix).threshold


def without_pilot(truth, cases, pilot):
    return with_pilot(truth, cases, None)


def as_independent(truth, cases, pilot):
    """Receipts and devices ignored."""
    return certify(cases[0], cases[1], TARGET, pilot=pilot[:2]).threshold


def observed_only(truth, cases, pilot):
    return certify(cases[0], cases[1], TARGET, empirical=True).threshold


def geifman_el_yaniv(truth, cases, pilot):
    """Bisection on the sorted confidences, each step at an equal part of the 5%. The laxest that passed is kept."""
    confidence, errors = cases[:2]
    ordered, steps = np.sort(confidence), ceil(log2(len(confidence)))
    low, high, best = 0, len(ordered) - 1, None
    for _ in range(steps):
        middle = (low + high + 1) // 2
        accepted = confidence >= ordered[middle]
        if bdtr(errors[accepted].sum(), accepted.sum(), TARGET) <= 0.05 / steps:
            high, best = middle, ordered[middle]
        else:
            low = middle
    return best


def simulate(truth: Truth, receipts: int, rule: Callable, draws: int) -> tuple[float, float]:
    """Mean true coverage, and the share of draws whose true risk is over the target, in percent."""
    rng = np.random.default_rng(0)
    thresholds = [rule(truth, truth.draw(rng, receipts), truth.draw(rng, receipts)) for _ in range(draws)]
    coverage, risk = np.transpose([truth.at(threshold) for threshold in thresholds])
    return 100 * coverage.mean(), 100 * np.mean(risk > TARGET)


def laxest_cutoff(truth):
    """The lowest cutoff whose true risk meets the target."""
    cutoffs, place = np.unique(-truth.confidence, return_inverse=True)
    risk = np.bincount(place, truth.errors).cumsum() / np.bincount(place).cumsum()
    return -cutoffs[risk <= TARGET].max()


def false_device_failures(truth, receipts, draws):
    """The percent of draws in which any of fifty identical devices fails, with each one's risk at the very target."""
    rng, cutoff, failures = np.random.default_rng(0), laxest_cutoff(truth), 0
    for _ in range(draws):
        confidence, errors, groups, _ = truth.draw(rng, receipts)
        cases = labelled_cases(confidence, errors, groups, groups % 50)
        failures += bool(failing_devices(cases, [cutoff], TARGET)[0])
    return 100 * failures / draws


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |\n" + "| --- " * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def timings():
    rng, count = np.random.default_rng(0), 1_000_000
    probabilities, labels = read_scores("VGG")
    rows = rng.integers(len(labels), size=count)
    logits, labels = np.log(probabilities)[rows] + rng.normal(0, 0.01, (count, 10)), labels[rows]
    confidence, errors = 1 / np.exp(logits - logits.max(axis=1)[:, None]).sum(axis=1), logits.argmax(axis=1) != labels
    groups = rng.integers(count // 2, size=count)
    names = [f"device {index}" for index in range(50)]
    by_device = {"devices": np.array(names, object)[groups % 50], "mix": dict(zip(names, range(50, 100), strict=True))}
    text_ids, pilot = groups.astype(str).astype(object), (confidence[::-1], errors[::-1])
    calls = {
        "fit_temperature, 10 classes": lambda: fit_temperature(logits, labels),
        "certify": lambda: certify(confidence, errors, TARGET),
        "certify, pilot of 1M": lambda: certify(confidence, errors, TARGET, pilot=pilot),
        "certify, receipt ids as numbers": lambda: certify(confidence, errors, TARGET, groups=groups),
        "certify, ids as text, 50 devices": lambda: certify(confidence, errors, TARGET, groups=text_ids, **by_device),
    }
    for name, call in calls.items():
        wall, processor = time.perf_counter(), time.process_time()
        call()
        yield name, f"{time.perf_counter() - wall:.2f}", f"{time.process_time() - processor:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=1000, help="labelled sets a cell; 0 prints only the timings")
    draws = parser.parse_args().draws
    print_table(["1M cases", "Seconds", "Processor seconds"], timings())
    if not draws:
        return
    truths = {name: read_truth(name) for name in FILES}

    def cells(truth, receipts, *rules):
        return ["{:.1f} ({:.1f}%)".format(*simulate(truth, receipts, rule, draws)) for rule in rules]

    print(f"\nMean true coverage in percent (share of {draws:,} draws whose true risk is over {TARGET:.0%})")
    print_table(
        ["Outputs, labels", "Best possible", "Observed risk", "Geifman and El-Yaniv", "No pilot", "With a pilot"],
        (
            [
                f"{name}, {receipts:,}",
                f"{100 * truths[name].at(laxest_cutoff(truths[name]))[0]:.1f}",
                *cells(truths[name], receipts, observed_only, geifman_el_yaniv, without_pilot, with_pilot),
            ]
            for name, receipts in ROWS
        ),
    )
    print_table(
        ["5,000 receipts", "Outputs", "Taken as independent cases", "No pilot", "With a pilot"],
        (
            [title, name, *cells(scenario(truths[name]), 5000, as_independent, without_pilot, with_pilot)]
            for title, scenario in SCENARIOS.items()
            for name in ("VGG", "Wide ResNet")
        ),
    )
    print_table(
        ["Fifty identical devices, 10,000 receipts", "Any fails", "With five captures of each"],
        (
            [name, *(f"{false_device_failures(each, 10_000, draws):.1f}%" for each in (truth, five_captures(truth)))]
            for name, truth in truths.items()
        ),
    )


if __name__ == "__main__":
    main()
