"""The risk alert and the verdict's bound, night after night, with real people as reviewers.

Each project has one device and a 2% audit. Its daily sums are drawn here, and judged by the job's own SQL and rules.
`--whole-job` runs one long project of each kind through the whole job instead, which takes minutes for a few years.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import NormalDist

import duckdb
import numpy as np
import pandas as pd
from people import People, is_tied
from reviewers import Simulation, day_of

import reviewdesk
from reviewdesk import sql
from reviewdesk.alerts.daily_counts import rolling_sum
from reviewdesk.alerts.risk import RATES, SUMS, WINDOWS, Samples, judge_risk
from reviewdesk.cli.common import table
from reviewdesk.project import Project
from reviewdesk.report.morning.figures import ENOUGH_ERRORS, MAX_RISK_DAYS, read_figures
from reviewdesk.report.morning.verdict import judge

TARGET, RATE, SECOND_REVIEWS = 0.02, 0.02, 0.05
ENDINGS = (
    "one agrees",
    "all agree",
    "overturned",
    "tied, wrong",
    "tied, right",
    "confirmed, wrong",
    "confirmed, right",
)
people = People(0)


def daily_audits(risks, cases, projects, true_labels=False):
    """Audits by how their reviews ended, by day and by project."""
    counts = np.zeros((len(ENDINGS), len(risks), projects))
    for risk in set(risks):
        accepted = people.accepted(risk)
        images = np.tile(accepted, 30)
        _, votes = people.review(images, people.rng.random(len(images)) < SECOND_REVIEWS)
        predicted, right = people.predicted[images], ~people.wrong[images]
        agreed = votes[np.arange(len(images)), predicted] == votes.sum(1)
        ending = np.select(
            [votes.sum(1) == 1, agreed, is_tied(votes), votes.argmax(1) != predicted], [0, 1, 3 + right, 5 + right], 2
        )
        shares = np.bincount(np.where(right, 1, 5) if true_labels else ending, minlength=len(ENDINGS)) / len(images)
        days = np.equal(risks, risk)
        expected = shares * RATE * cases * len(accepted) / len(people.truth)
        counts[:, days] = people.rng.poisson(expected[:, None, None], counts[:, days].shape)
    return counts


def window_sums(counts, days, adjudicated):
    """`SUMS` over each day's window. All audits have one weight, so it is left out."""
    total = rolling_sum(counts.swapaxes(0, 1), days).swapaxes(0, 1)
    alone, _, _, tied_wrong, tied_right, wrong, right = total
    sampled, errors = total.sum(0), wrong + (tied_wrong if adjudicated else right)
    doubts, unadjudicated = errors + (tied_wrong + tied_right) * (not adjudicated), errors * (not adjudicated)
    return np.array([*[sampled] * 3, *[doubts] * 2, *[errors] * 2, unadjudicated, alone, sampled / RATE, 0 * sampled])


def desk_rates(counts, adjudicated):
    """Each project's `RATES`, as known on each day."""
    query, rates = sql.text("steps/review_rates"), []
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute("set variable miss_rate = 0.2")
        for project in counts.transpose(2, 0, 1):
            _, _, overturned, tied_wrong, tied_right, wrong, right = project
            days = pd.date_range("2026-01-01", periods=len(wrong)).date
            splits = overturned + tied_wrong + tied_right
            record = {"day": days, "known_on": days, "reviewed": project.sum(0), "splits": splits}
            record |= {"errors": wrong + right, "disputes_checked": splits + wrong + right}
            checks = {"errors_checked": wrong + right, "errors_upheld": wrong, "disputes_upheld": wrong + tied_wrong}
            db.register("dispute_days", pd.DataFrame(record | {name: n * adjudicated for name, n in checks.items()}))
            rates.append(db.sql(f"select {', '.join(RATES)} from ({query}) order by known_on offset 1").df().T)
    return np.stack(rates, -1).astype(float)


def open_days(counts, adjudicated):
    sums = np.stack([window_sums(counts, days, adjudicated) for days in WINDOWS], 1)
    return judge_risk(Samples(sums[..., None], desk_rates(counts, adjudicated)[..., None]), TARGET).above.any(-1)


def alert_figures(cases, projects, adjudicated, true_labels=False):
    """The share of projects at 1.8% that get an incident in a year, and the median days to find a rise to 6%."""
    false = open_days(daily_audits([0.018] * 365, cases, projects, true_labels), adjudicated).any(0).mean()
    found = open_days(daily_audits([0.01] * 60 + [0.06] * 50, cases, projects, true_labels), adjudicated)[60:]
    return f"{false:.1%}", np.median(np.where(found.any(0), found.argmax(0) + 1, np.inf))


def share_within_target(risk, cases, projects):
    """Of every seventh night from day 90, those on which the verdict's bound meets the target."""
    counts = daily_audits([risk] * 365, cases, projects)
    days = int(np.clip(np.ceil(ENOUGH_ERRORS / TARGET / counts.sum(0).mean()), 14, MAX_RISK_DAYS))
    nights = window_sums(counts, days, True)[:, MAX_RISK_DAYS::7].reshape(len(SUMS), -1)
    with duckdb.connect() as db:
        db.execute(sql.text("macros/risk"))
        db.register("nights", pd.DataFrame(dict(zip(SUMS, nights, strict=True))).assign(**dict.fromkeys(RATES, 0.2)))
        bound = f"error_share(nights, nights, z := {NormalDist().inv_cdf(0.95)}).high"
        return db.sql(f"select avg(({bound} <= {TARGET})::int) from nights").fetchall()[0][0]


def whole_job(root, years):
    audits = {risk: RATE * 1000 * len(people.accepted(risk)) / len(people.truth) for risk in (0.0115, 0.018)}
    project = Simulation(root / "alerts", [0.018] * 365 * years, audits[0.018]).finish(adjudicate=False)
    print(f"At 1.8%, never adjudicated: {len(set(project.incidents() // 365))} of {years} years had an incident")
    project = Simulation(root / "verdict", [0.0115] * 365 * years, audits[0.0115]).finish()
    settings = Project(project.root).settings
    with reviewdesk.connect(project.root) as db:
        nights = [judge(read_figures(db, settings, day_of(day)), settings) for day in range(90, project.days, 30)]
    print(f"At 1.15%: {sum(night['verdict'] == 'fine' for night in nights)} of {len(nights)} nights were fine")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=600)
    parser.add_argument("--whole-job", type=int, metavar="YEARS")
    arguments = parser.parse_args()
    if arguments.whole_job:
        with tempfile.TemporaryDirectory() as folder:
            return whole_job(Path(folder), arguments.whole_job)
    desks = {"adjudicates": (True,), "never adjudicates": (False,), "has true labels": (True, True)}
    rows = [
        [f"{cases:,}", name, *alert_figures(cases, arguments.projects // (1 if cases == 1000 else 4), *desk)]
        for cases in (1000, 20_000)
        for name, desk in desks.items()
    ]
    print(table(["cases a day", "the desk", "alerted at 1.8%", "days to find 6%"], rows))
    for cases in (1000, 2000):
        shares = [share_within_target(risk, cases, 4 * arguments.projects) for risk in (0.0115, 0.022)]
        print("{:,} cases a day: within the target on {:.1%} of nights at 1.15%, {:.2%} at 2.2%".format(cases, *shares))
    return None


if __name__ == "__main__":
    main()
