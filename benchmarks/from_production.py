"""Simulate builds from production on real model outputs and real people's answers.

    python benchmarks/from_production.py [--runs N] [--nightly-runs N] [--cases-per-day N]

A file's rows are the whole truth, and each day's traffic is drawn from them. A run starts from a certificate on
labelled cases, audits 2% of what it accepts, labels every referral on the day, and promotes each build that accepts
more. The public data's folder is REVIEWDESK_SHARED (default ../shared). The tests run this with fewer runs.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from certification import TARGET, laxest_cutoff, print_table, read_scores, read_truth, with_pilot
from people import DATA

from reviewdesk.stats.alpha_spending import information, next_look, overlap
from reviewdesk.stats.certification import certify_cases
from reviewdesk.stats.sampled_cases import DeskRates, SampledCases, doubts, sampled_cases

AUDIT_RATE, SECOND_REVIEWS, MISS_RATE, BUDGET = 0.02, 0.05, 0.2, 0.05
FIRST_LABELS = {"VGG": 1000, "Wide ResNet": 1000, "IMDB": 5000}
SCHEDULE, NIGHTLY = (7, 14, 28, 56, 90), range(1, 91)
BINS = 1000  # of confidence. Cases that share a bin and an outcome are counted in one row, which is only for speed
# What the desk ends with: the label's status, and whether it contradicts the model.
OUTCOMES = [("certain", False), ("certain", True), ("one_reviewer", False), ("one_reviewer", True), ("agreed", False)]


@dataclass(frozen=True, eq=False)
class CountedCases(SampledCases):
    """Each row stands for `count` independent cases, and its weight is their total."""

    count: np.ndarray

    def _receipt_products(self, weight, wrong):
        return weight**2 / self.count, wrong**2 / self.count, weight * wrong / self.count


class World:
    """`labels` is `true`; `adjudicated`, where the lead settles every contradiction; or `audits adjudicated`."""

    def __init__(self, name, labels="true"):
        self.truth, self.first_labels = read_truth(DATA.parent, name), FIRST_LABELS[name]
        confidence, errors = self.truth.confidence, self.truth.errors
        self.edges = np.unique(np.quantile(confidence, np.arange(BINS) / BINS, method="lower"))
        place = np.searchsorted(self.edges, confidence, side="right") - 1
        audits = referrals = np.eye(len(OUTCOMES))[errors.astype(int)]
        if labels != "true":
            answers = np.load(DATA / "reviews/cifar10h/cifar10h-counts.npy")
            predicted = read_scores(DATA.parent, name)[0].argmax(axis=1)
            agree = answers[np.arange(len(errors)), predicted] / answers.sum(axis=1)
            audits = _reviewed(agree, errors, lone_contradictions_stand=False)
            referrals = _reviewed(agree, errors, lone_contradictions_stand=labels == "audits adjudicated")
        # By decision (referred, accepted), bin and outcome: the share of the traffic.
        self.shares = np.array([[np.bincount(place, each) for each in side.T] for side in (referrals, audits)])
        self.shares = self.shares.transpose(0, 2, 1) / len(errors)

    def first_threshold(self, rng):
        draws = (self.truth.draw(rng, self.first_labels) for _ in range(2))
        return with_pilot(self.truth, *draws) or self.edges[-BINS // 10]

    def traffic(self, rng, cases, threshold):
        """The labelled cases of this much traffic, in the shape of `shares`."""
        accepted = (self.edges >= threshold)[:, None]
        return rng.poisson(cases * self.shares * np.array([~accepted, AUDIT_RATE * accepted]))

    def sample(self, counts):
        decision, place, outcome = np.nonzero(counts)
        status, wrong = (np.array(column)[outcome] for column in zip(*OUTCOMES, strict=True))
        count, rates = counts[counts > 0], DeskRates(MISS_RATE)
        weight = count / np.where(decision, AUDIT_RATE, 1)
        found = doubts(status, wrong, np.ones(len(wrong), bool), decision == 1, weight, rates)
        cases = sampled_cases(self.edges[place], found, weight, rates)
        fields = {name: getattr(cases, name) for name in SampledCases.__dataclass_fields__}
        return CountedCases(**fields, count=count[cases.position])


def _reviewed(agree, errors, lone_contradictions_stand):
    """Each image's chance of each outcome, from the chance that a person agrees with the model."""
    alone = 1 - SECOND_REVIEWS
    lone_right, lone_wrong = alone * agree, alone * (1 - agree) * lone_contradictions_stand
    agreed = SECOND_REVIEWS * agree**2
    settled = 1 - lone_right - lone_wrong - agreed
    return np.column_stack([settled * ~errors, settled * errors, lone_right, lone_wrong, agreed])


def run(world, rng, days, cases_per_day=20_000, restart=False):
    """The true coverage after each build, and whether any build was over target.

    With `restart`, each build takes only the days since the one before.
    """
    threshold, counts, look, earlier, coverages, over = world.first_threshold(rng), 0, None, 0.0, [], False
    for elapsed in np.diff(days, prepend=0):
        counts = counts * (not restart) + world.traffic(rng, elapsed * cases_per_day, threshold)
        cases = world.sample(counts)
        present = (information(cases.weight, cases.errors, TARGET) / cases.count).sum()
        look, earlier = next_look(BUDGET, look, overlap(earlier, earlier * (not restart), present)), present
        found = certify_cases(cases, TARGET, 1 - look.alpha, None, 0.25, False, world.truth.at(threshold)[0]).threshold
        if found is not None:
            over |= world.truth.at(found)[1] > TARGET
            threshold = min(threshold, found)
        coverages.append(world.truth.at(threshold)[0])
    return coverages, over


def simulate(world, days, runs, **options):
    """The mean coverage after each build, and the share of runs that were ever over target, in percent."""
    rng = np.random.default_rng(0)
    coverages, over = zip(*(run(world, rng, days, **options) for _ in range(runs)), strict=True)
    return 100 * np.mean(coverages, axis=0), 100 * np.mean(over)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--nightly-runs", type=int, default=200)
    parser.add_argument("--cases-per-day", type=int, default=20_000)
    arguments = parser.parse_args()

    def row(name, labels):
        world, volume = World(name, labels), {"cases_per_day": arguments.cases_per_day}
        best = 100 * world.truth.at(laxest_cutoff(world.truth))[0]
        coverage, over = simulate(world, SCHEDULE, arguments.runs, **volume)
        cells = [name, labels, f"{best:.1f}", " / ".join(f"{share:.1f}" for share in coverage[::2]), f"{over:.1f}"]
        if not arguments.nightly_runs:
            return [*cells, "", ""]
        coverage, over = simulate(world, NIGHTLY, arguments.nightly_runs, **volume)
        return [*cells, f"{coverage[-1]:.1f}", f"{over:.1f}"]

    worlds = [(name, "true") for name in FIRST_LABELS]
    worlds += [(name, labels) for labels in ("adjudicated", "audits adjudicated") for name in ("VGG", "Wide ResNet")]
    header = ["Outputs", "Labels", "Best", "Five builds: day 7 / 28 / 90", "Ever over", "Nightly: day 90", "Ever over"]
    print_table(header, (row(*world) for world in worlds))


if __name__ == "__main__":
    main()
