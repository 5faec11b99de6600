"""Whether the audit's estimate and interval hold a known truth, through the whole nightly job.

One project holds many independent windows of days, and `risk_between` is asked about each.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import beta

import reviewdesk
from reviewdesk.cli.common import table
from reviewdesk.desk.worklist import read_worklist
from reviewdesk.project import Project, init
from reviewdesk.release.adopt import adopt

SHARES = {"large": 0.65, "middle": 0.30, "small": 0.05}
FIRST_DAY = date(2015, 1, 5)


@dataclass(frozen=True)
class World:
    """All cases are accepted as `good`, and the wrong ones are `bad`."""

    risks: tuple[float, ...] = (0.01, 0.02, 0.06)  # by device
    complaints: float = 0.3  # of the errors
    answered: tuple[float, ...] = (1, 1, 1, 1)  # of each day's audits; its length is a window's
    whole_day_risk: float | None = None  # a window's first day is labelled whole, and has this many times the risk


WORLDS = {
    "complaints": World(),
    "audits late or unanswered": World(answered=(0.9, 0.8, 0.5, 0.1)),
    "whole days among audited ones": World(whole_day_risk=3),
    "all of those": World(answered=(1, 0.8, 0.5, 0.3), whole_day_risk=3),
}


class Simulation:
    def __init__(self, root: Path, world: World, windows: int, cases_per_day: int, rate: float, seed: int = 0) -> None:
        self.root, self.world, self.rng = root, world, np.random.default_rng(seed)
        init(root, ["good", "bad"])
        (root / "reviewdesk.toml").write_text(
            f'classes = ["good", "bad"]\n[audit]\nrate = {rate}\n[desk]\nexpire_days = 36500\nsecond_review_rate = 0\n'
        )
        (root / "lake").mkdir()
        (root / "lake/lake.json").write_text(json.dumps({"format_version": 1, "key": f"seed {seed}"}))
        adopt(Project(root), 0.9)

        days = len(world.answered)
        day = np.repeat(np.arange(windows * days), cases_per_day)
        device = self.rng.choice(len(SHARES), len(day), p=list(SHARES.values()))
        whole = (day % days == 0) & (world.whole_day_risk is not None)
        self.cases = pd.DataFrame(
            {
                "case_id": np.arange(len(day)),
                "received_at": np.datetime64(FIRST_DAY) + day.astype("timedelta64[D]") + np.timedelta64(9, "h"),
                "device": np.array(list(SHARES))[device],
                "prob_good": 0.99,
                "window": day // days,
                "wrong": self._chance(np.array(world.risks)[device] * np.where(whole, world.whole_day_risk or 1, 1)),
                "answered": self._chance(np.array(world.answered)[day % days]),
            }
        )
        self.cases["truth"] = np.where(self.cases.wrong, "bad", "good")
        self._deliver("scores/log", self.cases.assign(label=self.cases.truth.where(whole)))
        complained = self.cases[self.cases.wrong & self._chance(np.full(len(day), world.complaints))]
        self._deliver("outcomes/complaints", self._labels(complained).assign(source="complaint"))
        reviewdesk.run(root)
        self._review()

    def _chance(self, probabilities: np.ndarray) -> np.ndarray:
        return self.rng.random(len(probabilities)) < probabilities

    def _labels(self, cases: pd.DataFrame) -> pd.DataFrame:
        at = cases.received_at + timedelta(hours=1)
        return pd.DataFrame({"case_id": cases.case_id, "label": cases.truth, "observed_at": at})

    def _deliver(self, name: str, rows: pd.DataFrame) -> None:
        if len(rows):
            rows.to_parquet(self.root / f"inbox/{name}.parquet")

    def _review(self) -> None:
        """The audits that get an answer get the true label. benchmarks/reviewers.py has reviewers who err."""
        _, rows = read_worklist(Project(self.root), None, None)
        cases = self.cases.iloc[[int(row[0]) for row in rows]].query("answered")
        self._deliver("outcomes/audits", self._labels(cases).assign(source="audit"))
        reviewdesk.run(self.root)

    def results(self, device: str = "(all)") -> dict[str, float]:
        """Means over the windows. `width` is beside the exact interval of a plain sample of Kish's size."""
        cases = self.cases if device == "(all)" else self.cases[self.cases.device == device]
        truth, days = cases.groupby("window").wrong.mean(), len(self.world.answered)
        query = """
            select risk, risk_low, risk_high, size
            from risk_between($first, $last), (
                select sum(weight) ^ 2 / sum(weight_squared) as size
                from selective_risk
                where day between $first and $last and $device in (device, '(all)')
            )
            where device = $device and predicted_class = '(all)'
        """
        with reviewdesk.connect(self.root) as db:
            starts = [FIRST_DAY + timedelta(int(window) * days) for window in truth.index]
            windows = [{"first": start, "last": start + timedelta(days - 1), "device": device} for start in starts]
            rows = [db.execute(query, window).fetchone() for window in windows]
        risk, low, high, size = np.array(rows, float).T
        errors = risk * size
        exact = beta.ppf(0.975, errors + 1, size - errors) - np.nan_to_num(beta.ppf(0.025, errors, size - errors + 1))
        return {
            "truth": truth.mean(),
            "estimate": risk.mean(),
            "standard_error": (risk - truth).std() / len(truth) ** 0.5,
            "held": np.mean((low <= truth) & (truth <= high)),
            "width": np.mean(high - low) / np.mean(exact),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=300)
    parser.add_argument("--cases-per-day", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=0.1)
    arguments = parser.parse_args()
    rows = []
    for name, world in WORLDS.items():
        with tempfile.TemporaryDirectory() as folder:
            simulation = Simulation(Path(folder), world, **vars(arguments))
            for device in ("(all)", "small"):
                *shares, width = simulation.results(device).values()
                rows.append([name, device, *(round(100 * float(share), 2) for share in shares), round(float(width), 2)])
    print(table(["", "device", "true risk %", "estimate %", "its standard error", "held %", "width"], rows))


if __name__ == "__main__":
    main()
