"""Risk, its alert and the verdict with real people as reviewers, through the whole nightly job.

Cases are CIFAR-10 images with VGG's predictions, drawn from the most confident ones that have a given true risk.
Answers are drawn from CIFAR-10H without replacement, and the dataset's label stands for the adjudicator. One long
project holds many independent windows. Half of its cases are audited, so few cases give a large project's audits.
"""

import argparse
import json
import os
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import reviewdesk
from reviewdesk.cli.common import table
from reviewdesk.project import Project, init
from reviewdesk.report.morning.figures import read_figures
from reviewdesk.report.morning.verdict import judge

DATA = Path(os.environ.get("REVIEWDESK_SHARED", Path(__file__).parents[2] / "shared")) / "data"
FIRST_DAY = date(1995, 1, 2)
RATE = 0.5
ROUNDS = 4  # of reviews. What is still tied then goes to the adjudicator


class Simulation:
    """`risks` has each day's true risk, and `audits` each day's expected number. Reviews come on the next day."""

    def __init__(self, root, risks, audits, captures=1, rate=RATE, seed=0):
        self.root, self.days, self.rng = root, len(risks), np.random.default_rng(seed)
        scores = pd.read_parquet(DATA / "scores/cifar10_vgg16.parquet")
        probabilities, self.truth = scores.filter(like="prob_").to_numpy(), scores.label.to_numpy()
        self.predicted = probabilities.argmax(1)
        order = np.argsort(-probabilities.max(1), kind="stable")
        risk_of_top = np.cumsum((self.predicted != self.truth)[order]) / np.arange(1, len(order) + 1)
        pool = {risk: np.flatnonzero(risk_of_top <= risk)[-1] + 1 for risk in set(risks)}
        self.true_risk = {risk: risk_of_top[size - 1] for risk, size in pool.items()}

        receipts = np.rint(np.broadcast_to(audits, self.days) / rate / captures).astype(int)
        day = np.repeat(np.arange(self.days), receipts)
        image = order[self.rng.integers(np.array([pool[risk] for risk in risks])[day])]
        self.cases = pd.DataFrame({"day": day, "image": image, "receipt_id": np.arange(len(day))})
        self.cases = self.cases.loc[self.cases.index.repeat(captures)].reset_index(drop=True)
        self.cases["at"] = np.datetime64(FIRST_DAY) + self.cases.day.to_numpy().astype("timedelta64[D]")

        init(root, list("0123456789"))
        with (root / "reviewdesk.toml").open("a") as settings:
            settings.write(f"\n[audit]\nrate = {rate}\nmin_per_device_day = 0\n[desk]\nexpire_days = 36500\n")
        (root / "lake").mkdir()
        (root / "lake/lake.json").write_text(json.dumps({"format_version": 2, "key": f"seed {seed}"}))
        log = {"received_at": self.cases["at"], "receipt_id": self.cases.receipt_id, "decision": "accept"}
        log |= {"predicted_class": self.predicted[self.cases.image], "confidence": 0.99}
        self.deliver("scores", pd.DataFrame({"case_id": self.cases.index, **log}))
        self.run()
        self.reviews, self.adjudications = self._work_of_the_desk()

    def deliver(self, kind, rows):
        folder = self.root / "inbox" / kind
        if len(rows):
            rows.to_parquet(folder / f"{len(list(folder.iterdir()))}.parquet")

    def run(self):
        reviewdesk.run(self.root, as_of=day_of(self.days + 2))

    def _work_of_the_desk(self):
        """Every review and adjudication that the worklist and the adjudication queue will ask for."""
        with reviewdesk.connect(self.root) as db:
            drawn = db.sql("select case_id::int as id, second_review from cases where audited order by 1").df()
        audits = self.cases.loc[drawn.id]
        left, predicted = (
            np.load(DATA / "reviews/cifar10h/cifar10h-counts.npy")[audits.image],
            self.predicted[audits.image],
        )
        votes, asked, rounds = np.zeros_like(left), np.arange(len(audits)), []
        for turn in range(ROUNDS):
            place = self.rng.random(len(asked)) * left[asked].sum(1)
            answer = (left[asked].cumsum(1) > place[:, None]).argmax(1)
            left[asked, answer] -= 1
            votes[asked, answer] += 1
            rounds.append(
                self._labels(audits.iloc[asked], answer, "finished_at", 24 + turn).assign(reviewer=f"r{turn}")
            )
            tied = (votes == votes.max(1, keepdims=True)).sum(1) > 1
            contradicted = votes.argmax(1) != predicted
            asked = np.flatnonzero(contradicted | drawn.second_review if turn == 0 else tied)
        disputed = audits[tied | contradicted]
        verdicts = self._labels(disputed, self.truth[disputed.image], "observed_at", 30)
        return pd.concat(rounds), verdicts.assign(source="adjudication")

    def _labels(self, cases, labels, column, hours):
        at = cases["at"] + timedelta(hours=hours)
        return pd.DataFrame({"case_id": cases.index, "day": cases.day, "label": labels, column: at})

    def finish(self, adjudicate=True):
        self.deliver("reviews", self.reviews)
        self.deliver("outcomes", self.adjudications[: None if adjudicate else 0])
        self.run()
        return self

    def windows(self, length, start=0):
        """`risk`, `risk_low` and `risk_high` of each window of so many days."""
        query = """
            with counts as (
                select sum(columns('^(accepted|labelled|(certain_)?errors|on_whole_days)$')),
                    merged(selective_risk) as sums
                from selective_risk
                where day >= $start and (day - $start) // $length < $windows
                group by (day - $start) // $length
            )
            select estimate.* exclude (basis)
            from (select risk_of(counts, desk) as estimate from counts, review_reliability as desk)
        """
        with reviewdesk.connect(self.root) as db:
            values = {"start": day_of(start), "length": length, "windows": (self.days - start) // length}
            return np.array(db.execute(query, values).fetchall()).T

    def incidents(self):
        """The day number on which each `risk_above_target` opened."""
        with reviewdesk.connect(self.root) as db:
            query = "select distinct opened_on - ? from alerts where kind = 'risk_above_target' order by 1"
            return np.array([day for (day,) in db.execute(query, [FIRST_DAY]).fetchall()], int)


def day_of(number):
    return FIRST_DAY + timedelta(int(number))


def stages(root, risk, days, lengths=(1, 4, 17), history=20):
    """Days of 300 audits. The first are settled from the start, as the desk's history, and are not measured."""
    project = Simulation(root, [risk] * days, 300)
    reviews, verdicts, truth = project.reviews, project.adjudications, project.true_risk[risk]
    images = project.cases.image[reviews.case_id[reviews.day >= history].unique()]
    audited = np.mean(project.predicted[images] != project.truth[images])  # the truth, without the sample's noise
    turn = reviews.reviewer.str[1].astype(int).where(reviews.day >= history, 0)
    for stage, answers, outcomes in [
        ("first reviews", reviews[turn == 0], verdicts[verdicts.day < history]),
        ("second reviews", reviews[turn == 1], verdicts[:0]),
        ("all reviews", reviews[turn > 1], verdicts[:0]),
        ("adjudication", reviews[:0], verdicts[verdicts.day >= history]),
    ]:
        project.deliver("reviews", answers)
        project.deliver("outcomes", outcomes)
        project.run()
        found = [project.windows(length, history) for length in lengths]
        held = [np.mean((low <= truth) & (truth <= high)) for _, low, high in found]
        yield stage, audited, found[-1][0].mean(), held, 100 * len(verdicts) / (reviews.reviewer == "r0").sum()


def captures(root, rate, days):
    """How often the interval holds with 14 identical captures of each of 300 receipts a day, and true labels."""
    project = Simulation(root, [0.02] * days, 14 * 300 * rate, captures=14, rate=rate)
    audits = project.cases.loc[project.reviews.case_id.unique()]
    project.deliver(
        "outcomes", project._labels(audits, project.truth[audits.image], "observed_at", 24).assign(source="audit")
    )
    project.run()
    _, low, high = project.windows(1)
    return np.mean((low <= project.true_risk[0.02]) & (project.true_risk[0.02] <= high))


def false_alerts(root, audits, years, adjudicate, seed):
    """How many years of a project with a true risk of 1.8% have an incident."""
    project = Simulation(root, [0.018] * 365 * years, audits, seed=seed).finish(adjudicate)
    return len(set(project.incidents() // 365))


def days_to_find(root, cases, rises, adjudicate):
    """Risk rises from 1% to 6% for 35 days in every 100. The night that reports the first such day counts as 1."""
    risks = np.where(np.arange(100 * rises) % 100 >= 65, 0.06, 0.01)
    project = Simulation(root, risks.tolist(), 0.02 * cases * np.where(risks > 0.01, 0.99, 0.82)).finish(adjudicate)
    opened = np.append(project.incidents(), 10**6)
    starts = np.arange(rises) * 100 + 65
    return np.median(opened[np.searchsorted(opened, starts)] - starts + 1)


def fine_nights(root, risk, audits, years, seed):
    """The verdicts of every 30th day from day 90."""
    project = Simulation(root, [risk] * 365 * years, audits, seed=seed).finish()
    settings = Project(root).settings
    with reviewdesk.connect(root) as db:
        figures = (read_figures(db, settings, day_of(day)) for day in range(90, project.days, 30))
        return [judge(each, settings)["verdict"] == "fine" for each in figures]


def measured(function, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        result = function(Path(folder), *arguments)
        return list(result) if function is stages else result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["intervals", "captures", "alerts", "verdict"])
    parser.add_argument("--projects", type=int, default=4, help="of 25 years each, for false alerts and verdicts")
    arguments = parser.parse_args()
    seeds = range(arguments.projects)
    if "intervals" in arguments.parts:
        rows = [
            [f"{truth:.2%}", stage, f"{shown:.2%}", *(f"{share:.1%}" for share in held), f"{work:.2f}"]
            for risk in (0.005, 0.01, 0.05)
            for stage, truth, shown, held, work in measured(stages, risk, 1720)
        ]
        print(table(["true risk", "after", "shown", "held: 300", "1,200", "5,100", "adjudications per 100"], rows))
    if "captures" in arguments.parts:
        audit, census = measured(captures, 0.1, 300), measured(captures, 1, 200)
        print(f"14 captures: held {audit:.1%} on an audit, and {census:.1%} on a census")
    if "alerts" in arguments.parts:
        for adjudicate in (True, False):
            small = sum(measured(false_alerts, 17.4, 25, adjudicate, seed) for seed in seeds)
            large = measured(false_alerts, 347, 5, adjudicate, 0)
            days = [measured(days_to_find, *size, adjudicate) for size in ((1000, 90), (20_000, 11))]
            print(f"{adjudicate = }: years with a false alert: {small} of {25 * len(seeds)}, and {large} of 5")
            print(f"  median days to find 6%, at 1,000 and at 20,000 cases a day: {days[0]:g} and {days[1]:g}")
    if "verdict" in arguments.parts:
        for risk, audits in ((0.0115, 16.6), (0.022, 17.7)):
            nights = np.concatenate([measured(fine_nights, risk, audits, 25, seed) for seed in seeds])
            print(f"True risk {risk:.2%}: fine on {nights.mean():.1%} of {len(nights):,} nights")


if __name__ == "__main__":
    main()
