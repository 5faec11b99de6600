"""Simulate builds from production on real model outputs and real people's answers.

    python benchmarks/from_production.py [--runs N] [--nightly-runs N] [--cases-per-day N]

A file's rows are the whole truth, and each day's traffic is drawn from them. A run starts from a certificate on
labelled cases, audits 2% of what it accepts, labels every referral on the day, and promotes each build that accepts
more. With people's labels, the lead then answers what the build has queued, and it is run once more. The public
data's folder is REVIEWDESK_SHARED (default ../shared). The tests run this with fewer runs.
"""

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np
from certification import TARGET, laxest_cutoff, print_table, read_truth, with_pilot
from public_data import read_answers, read_scores

from reviewdesk.stats.alpha_spending import information, next_look, overlap
from reviewdesk.stats.certification import certify_cases
from reviewdesk.stats.sampled_cases import DeskRates, SampledCases, assess_labels, sampled_cases

AUDIT_RATE, SECOND_REVIEWS, MISS_RATE, BUDGET = 0.02, 0.05, 0.2, 0.05
FIRST_LABELS = {"VGG": 1000, "Wide ResNet": 1000, "IMDB": 5000}
SCHEDULE, NIGHTLY = (7, 14, 28, 56, 90), range(1, 91)
# For speed, cases that share a bin of confidence and an outcome are one row. Bins are 0.1 points of coverage wide near
# the best threshold, and 2 points wide elsewhere.
FINE_BINS, COARSE_BINS = np.arange(-0.03, 0.09, 0.001), np.arange(0, 1, 0.02)
# What the desk ends with: the label's status, and whether it contradicts the model. Of the two kinds of contradiction
# by one reviewer, the first is false and the second real, which only the lead can tell.
OUTCOMES = [
    ("certain", False),
    ("certain", True),
    *[("one_reviewer", True)] * 2,
    ("one_reviewer", False),
    ("agreed", False),
]
SETTLED, UNSETTLED = slice(0, 2), slice(2, 4)


@dataclass(frozen=True, eq=False)
class CountedCases(SampledCases):
    """Each row stands for `count` independent cases, and its weight is their total."""

    count: np.ndarray

    def _receipt_products(self, weight, wrong):
        return weight**2 / self.count, wrong**2 / self.count, weight * wrong / self.count


class World:
    """`labels` is `true`; `people`, whose lead answers the whole queue; or `people, audits only`."""

    def __init__(self, name, labels="true"):
        self.truth, self.first_labels = read_truth(name), FIRST_LABELS[name]
        self.answers_builds = labels == "people"
        confidence, errors = self.truth.confidence, self.truth.errors
        self.at = cache(self.truth.at)
        self.best = self.at(laxest_cutoff(self.truth))[0]
        referred = np.append(COARSE_BINS, 1 - self.best + FINE_BINS)
        self.edges = np.unique(np.quantile(confidence, referred, method="lower"))
        place = np.searchsorted(self.edges, confidence, side="right") - 1
        audits = referrals = np.eye(len(OUTCOMES))[errors.astype(int)]
        if labels != "true":
            answers = read_answers()
            predicted = read_scores(name)[0].argmax(axis=1)
            agree = answers[np.arange(len(errors)), predicted] / answers.sum(axis=1)
            audits = _reviewed(agree, errors, lone_contradictions_stand=False)
            referrals = _reviewed(agree, errors, lone_contradictions_stand=True)
        # By decision (referred, accepted), bin and outcome: the share of the traffic.
        self.shares = np.array([[np.bincount(place, each) for each in side.T] for side in (referrals, audits)])
        self.shares = self.shares.transpose(0, 2, 1) / len(errors)

    def first_threshold(self, rng):
        draws = (self.truth.draw(rng, self.first_labels) for _ in range(2))
        found = with_pilot(self.truth, *draws) or self.edges[-5]
        return self.edges[self.edges >= min(found, self.edges[-1])].min()

    def traffic(self, rng, cases, threshold):
        """The labelled cases of this much traffic, in the shape of `shares`."""
        accepted = (self.edges >= threshold)[:, None]
        return rng.poisson(cases * self.shares * np.array([~accepted, AUDIT_RATE * accepted]))

    def sample(self, counts):
        decision, place, outcome = np.nonzero(counts)
        status, wrong = (np.array(column)[outcome] for column in zip(*OUTCOMES, strict=True))
        count, rates = counts[counts > 0], DeskRates(MISS_RATE)
        weight = count / np.where(decision, AUDIT_RATE, 1)
        found = assess_labels(status, wrong, np.ones(len(wrong), bool), decision == 1, weight, rates)
        cases = sampled_cases(self.edges[place], found, weight, rates)
        fields = {name: getattr(cases, name) for name in SampledCases.__dataclass_fields__}
        return CountedCases(**fields, count=count[cases.position])


def _reviewed(agree, errors, lone_contradictions_stand):
    """Each image's chance of each outcome, from the chance that a person agrees with the model."""
    alone = 1 - SECOND_REVIEWS
    lone_right, lone_wrong = alone * agree, alone * (1 - agree) * lone_contradictions_stand
    agreed = SECOND_REVIEWS * agree**2
    settled = 1 - lone_right - lone_wrong - agreed
    return np.column_stack(
        [*(each * real for each in (settled, lone_wrong) for real in (~errors, errors)), lone_right, agreed]
    )


def run(world, rng, days, cases_per_day=20_000):
    """The true coverage after each day's builds, whether any was over target, and the verdicts that they asked for."""
    threshold, counts, look, earlier = world.first_threshold(rng), 0, None, 0.0
    coverages, over, verdicts = [], False, 0
    for elapsed in np.diff(days, prepend=0):
        counts = counts + world.traffic(rng, elapsed * cases_per_day, threshold)
        for again in range(1 + world.answers_builds):
            cases = world.sample(counts)
            present = (information(cases.weight, cases.errors, TARGET) / cases.count).sum()
            look, earlier = next_look(BUDGET, look, overlap(earlier, present if again else earlier, present)), present
            found = certify_cases(cases, TARGET, 1 - look.alpha, None, 0.25, False, world.at(threshold)[0])
            if found.threshold is not None:
                over |= world.at(found.threshold)[1] > TARGET
                threshold = min(threshold, found.threshold)
            if world.answers_builds:
                verdicts += adjudicate(counts, world.edges >= found.grid.laxest_on_target(TARGET))
        coverages.append(world.at(threshold)[0])
    return coverages, over, verdicts


def adjudicate(counts, bins):
    """Settle the contradictions in these bins of confidence, and count them."""
    asked = counts[:, bins, UNSETTLED]
    counts[:, bins, SETTLED] += asked
    counts[:, bins, UNSETTLED] = 0
    return asked.sum()


def simulate(world, days, runs, **options):
    """The mean coverage after each build and the share of runs ever over target, in percent, and verdicts a day."""
    rng = np.random.default_rng(0)
    coverages, over, verdicts = zip(*(run(world, rng, days, **options) for _ in range(runs)), strict=True)
    return 100 * np.mean(coverages, axis=0), 100 * np.mean(over), np.mean(verdicts) / days[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--nightly-runs", type=int, default=100)
    parser.add_argument("--cases-per-day", type=int, default=20_000)
    arguments = parser.parse_args()

    def row(name, labels, days, runs):
        world = World(name, labels)
        coverage, over, verdicts = simulate(world, days, runs, cases_per_day=arguments.cases_per_day)
        shown = (f"{coverage[days.index(day)]:.1f}" for day in (7, 28, days[-1]))
        return [name, labels, f"{100 * world.best:.1f}", " / ".join(shown), f"{over:.1f}", f"{verdicts:.0f}"]

    true = [(name, "true") for name in FIRST_LABELS]
    people = [(name, labels) for labels in ("people", "people, audits only") for name in ("VGG", "Wide ResNet")]
    for title, days, runs in (("Five builds", SCHEDULE, arguments.runs), ("Nightly", NIGHTLY, arguments.nightly_runs)):
        if runs:
            header = [f"{title}: {runs} runs", "Labels", "Best", "Coverage on day 7 / 28 / 90", "Ever over", "Verdicts"]
            print_table(header, (row(*world, days, runs) for world in true + people))


if __name__ == "__main__":
    main()
