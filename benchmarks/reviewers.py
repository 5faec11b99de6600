"""Whether the estimate of risk and its interval hold with real people as reviewers, through the whole nightly job.

One long project holds many independent windows of days. Half of its cases are audited, so that few cases give as many
audits as a large project has.
"""

import argparse
import json
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from people import People, is_tied

import reviewdesk
from reviewdesk.cli.common import table
from reviewdesk.project import init

FIRST_DAY = date(1995, 1, 2)


class Simulation:
    """`risks` has each day's true risk, and `audits` is a day's expected number. Reviews come on the next day."""

    def __init__(self, root, risks, audits, captures=1, rate=0.5, seed=0):
        self.root, self.days, self.people = root, len(risks), People(seed)
        self.rate = rate
        pools = {risk: self.people.accepted(risk) for risk in set(risks)}
        self.true_risk = {risk: self.people.wrong[pool].mean() for risk, pool in pools.items()}
        receipts = round(audits / rate / captures)
        day = np.repeat(np.arange(self.days), receipts)
        image = np.concatenate([self.people.rng.choice(pools[risk], receipts) for risk in risks])
        self.cases = pd.DataFrame({"day": day, "image": image, "receipt_id": np.arange(len(day))})
        self.cases = self.cases.loc[self.cases.index.repeat(captures)].reset_index(drop=True)
        self.cases["at"] = np.datetime64(FIRST_DAY) + self.cases.day.to_numpy().astype("timedelta64[D]")

        init(root, list("0123456789"))
        with (root / "reviewdesk.toml").open("a") as settings:
            settings.write(f"\n[audit]\nrate = {rate}\nmin_per_device_day = 0\n[desk]\nexpire_days = 36500\n")
        (root / "lake").mkdir()
        (root / "lake/lake.json").write_text(json.dumps({"format_version": 2, "key": f"seed {seed}"}))
        log = {"received_at": self.cases["at"], "receipt_id": self.cases.receipt_id, "decision": "accept"}
        log |= {"predicted_class": self.people.predicted[self.cases.image], "confidence": 0.99}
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
        rounds, votes = self.people.review(audits.image, drawn.second_review.to_numpy())
        reviews = [
            self._labels(audits.iloc[asked], answers, "finished_at", 24 + turn).assign(reviewer=f"r{turn}")
            for turn, (asked, answers) in enumerate(rounds)
        ]
        disputed = audits[is_tied(votes) | (votes.argmax(1) != self.people.predicted[audits.image])]
        return pd.concat(reviews), self.true_labels(disputed, "adjudication")

    def true_labels(self, cases, source):
        return self._labels(cases, self.people.truth[cases.image], "observed_at", 30).assign(source=source)

    def _labels(self, cases, labels, column, hours):
        at = cases["at"] + timedelta(hours=hours)
        return pd.DataFrame({"case_id": cases.index, "day": cases.day, "label": labels, column: at})

    def finish(self, adjudicate=True):
        self.deliver("reviews", self.reviews)
        self.deliver("outcomes", self.adjudications[: None if adjudicate else 0])
        self.run()
        return self

    def windows(self, length, start=0):
        """`risk`, `risk_low` and `risk_high` of each window of so many days.

        The floor of certain errors is scaled to a 2% audit's. This project's would be 25 times as high, and is a floor
        under the window's own share of errors, not under the rate behind it.
        """
        query = """
            with counts as (
                select sum(columns(['accepted', 'labelled', 'errors', 'on_whole_days'])),
                    sum(certain_errors) * 0.02 / $rate as certain_errors, merged(selective_risk) as sums
                from selective_risk
                where day >= $start and (day - $start) // $length < $windows
                group by (day - $start) // $length
            )
            select estimate.* exclude (basis)
            from (select risk_of(counts, desk) as estimate from counts, review_reliability as desk)
        """
        with reviewdesk.connect(self.root) as db:
            values = {"start": day_of(start), "length": length, "windows": (self.days - start) // length}
            return np.array(db.execute(query, values | {"rate": self.rate}).fetchall()).T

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
    audited = project.people.wrong[images].mean()  # the truth, without the sample's noise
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
    """How often the interval holds with 14 identical captures of each of 200 receipts a day, and true labels."""
    project = Simulation(root, [0.02] * days, 14 * 200 * rate, captures=14, rate=rate)
    project.deliver("outcomes", project.true_labels(project.cases.loc[project.reviews.case_id.unique()], "audit"))
    project.run()
    _, low, high = project.windows(1)
    return np.mean((low <= project.true_risk[0.02]) & (project.true_risk[0.02] <= high))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=870, help="of 300 audits each")
    parser.add_argument("--windows", type=int, default=200, help="with several captures of each receipt")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for risk in (0.005, 0.01, 0.05):
            for stage, truth, shown, held, work in stages(Path(folder, str(risk)), risk, arguments.days):
                rows.append([f"{truth:.2%}", stage, f"{shown:.2%}", *(f"{share:.1%}" for share in held), f"{work:.2f}"])
        print(table(["true risk", "after", "shown", "held: 300", "1,200", "5,100", "adjudications per 100"], rows))
        for name, rate in (("a 10% audit", 0.1), ("a census", 1)):
            print(f"14 captures a receipt, on {name}: held {captures(Path(folder, name), rate, arguments.windows):.1%}")


if __name__ == "__main__":
    main()
