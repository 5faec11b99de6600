"""Certify a threshold on one person's label for each case, before and after the contradictions are adjudicated.

    python benchmarks/wrong_labels.py [--draws N]

It needs the public data in REVIEWDESK_SHARED (default ../shared). CIFAR-10's 10,000 test images are the whole truth.
Each draw takes 5,000 of them with replacement, and one person's answer for each from CIFAR-10H. The adjudicator gives
the dataset's label. The draws use a build's own search and test; one more goes through the commands.
"""

import argparse
import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from certification import TARGET, print_table
from public_data import read_answers, read_scores

from reviewdesk import fit_temperature
from reviewdesk.capacity.recent_traffic import even_traffic
from reviewdesk.capacity.redeciding import Redecided
from reviewdesk.release.search import Search
from reviewdesk.scoring.policy import top_class
from reviewdesk.settings import Settings
from reviewdesk.stats.estimation import estimate_risk

CASES = 5000
CALIBRATION, THRESHOLD, TEST = slice(1250), slice(1250, 3333), slice(3333, CASES)  # `split`'s shares for scores
CLASSES = [str(number) for number in range(10)]
# Whether the labels are one person's, whether their contradictions are adjudicated, and `audit.miss_rate`.
PROTOCOLS = {
    "The dataset's": (False, False, 0),
    "One person's": (True, False, 0),
    "Adjudicated, with no allowance": (True, True, 0),
    "Adjudicated": (True, True, Settings(classes=CLASSES).audit.miss_rate),
}


class World:
    def __init__(self, model):
        probabilities, self.truth = read_scores(model)
        self.logits = np.log(probabilities.clip(1e-300))
        self.predicted = self.logits.argmax(axis=1)
        self.answers = read_answers().cumsum(axis=1)

    def draw(self, rng):
        """Images, and one person's label for each."""
        images = rng.integers(len(self.truth), size=CASES)
        answer = rng.integers(self.answers[images, -1])
        return images, (self.answers[images] <= answer[:, None]).sum(axis=1)

    def at(self, temperature, threshold):
        """True coverage and risk."""
        accepted = top_class(self.logits, temperature)[1] >= threshold
        return accepted.mean(), (self.predicted != self.truth)[accepted].mean()


def one_build(world, rng, by_people, adjudicate, miss_rate):
    """True coverage, true risk, whether the test fails the threshold, and the number of adjudications."""
    images, frozen = world.draw(rng)
    predicted, truth = world.predicted[images], world.truth[images]
    frozen = frozen if by_people else truth
    adjudicated = adjudicate & (frozen != predicted)
    adjudicated[TEST] = False  # it is not opened until the threshold is frozen
    labels = np.where(adjudicated, truth, frozen)
    temperature = fit_temperature(world.logits[images[CALIBRATION]], labels[CALIBRATION]).temperature
    cases = pa.table(
        {
            **dict.fromkeys(["case_id", "receipt_id"], np.arange(CASES)),
            "device": ["camera"] * CASES,
            "rank": top_class(world.logits[images], temperature)[1],
            "predicted_class": predicted,
            "frozen_label": frozen,
            "adjudicated": adjudicated,
            "error": labels != predicted,
        }
    )
    settings, traffic = Settings(classes=CLASSES, audit={"miss_rate": miss_rate}), even_traffic(1, {"camera": 1})
    search = Search(cases[THRESHOLD], cases[CALIBRATION], settings, None, Redecided(traffic), traffic, False)
    if (threshold := search.certificate.threshold) is None:
        return 0, 0, False, adjudicated.sum()
    test = estimate_risk(search.weigh_test(cases[TEST], threshold), threshold)
    return *world.at(temperature, threshold), test["at_least"] > TARGET, adjudicated.sum()


def simulate(world, protocol, draws):
    rng = np.random.default_rng(0)
    coverage, risk, failed, adjudications = np.transpose([one_build(world, rng, *protocol) for _ in range(draws)])
    shares = (coverage > 0, coverage, coverage >= 0.8, risk > TARGET, failed)
    return [*(f"{100 * share.mean():.1f}" for share in shares), f"{adjudications.mean():.0f}"]


def through_the_commands(world, root):
    """Build, adjudicate the queue's sheet, and build again, until the queue is empty."""

    def command(*words):
        line = [sys.executable, "-m", "reviewdesk", *words, "--project", root]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode in (0, 3), done.stderr
        return done.stdout

    images, labels = world.draw(np.random.default_rng(1))
    ids = pc.cast(np.arange(CASES), pa.string())
    columns = {"case_id": ids, "receipt_id": ids, "device": ["camera"] * CASES, "label": labels.astype(str)}
    columns |= {f"logit_{name}": column for name, column in zip(CLASSES, world.logits[images].T, strict=True)}
    pq.write_table(pa.table(columns), root / "labelled.parquet")
    command("init", "--classes", ",".join(CLASSES))
    with (root / "reviewdesk.toml").open("a") as settings:
        settings.write('[[desk.shifts]]\ndays = ["mon", "wed", "fri"]\nstart = "09:00"\nend = "17:00"\nreviewers = 4\n')
    command("split", root / "labelled.parquet")
    for number in range(1, 5):
        built = json.loads(command("release", "build", "--cases-per-day", "1000", "--json"))
        figures = ["", "", ""]
        if built["release"]:
            coverage, risk = world.at(built["temperature"], built["threshold"])
            test = "{risk:.2%} ({risk_low:.2%} to {risk_high:.2%})".format(**built["test"])
            figures = [f"{coverage:.1%}", f"{risk:.2%}", test]
        queue = list(
            csv.DictReader(io.StringIO(command("worklist", "--adjudicate", "--format", "csv").lstrip("\ufeff")))
        )
        yield [str(number), built["conflict"]["kind"] if built["conflict"] else "ready", *figures, str(len(queue))]
        if not queue:
            return
        with (root / f"inbox/outcomes/verdicts-{number}.csv").open("w", newline="") as file:
            sheet = csv.DictWriter(file, queue[0])
            sheet.writeheader()
            sheet.writerows(row | {"label": world.truth[images[int(row["case_id"])]]} for row in queue)
        command("run")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=1000, help="labelled sets a row; 0 runs only the commands")
    draws = parser.parse_args().draws
    worlds = {model: World(model) for model in ("VGG", "Wide ResNet")}
    if draws:
        print(f"Percent of {draws:,} draws, but for the mean true coverage, in which no threshold counts as 0")
        print_table(
            ["Outputs", "Labels", "Certified", "Coverage", "80% or more", "Over target", "Test fails", "Adjudications"],
            ([model, name, *simulate(worlds[model], PROTOCOLS[name], draws)] for model in worlds for name in PROTOCOLS),
        )
    with tempfile.TemporaryDirectory() as folder:
        header = ["Build", "Result", "True coverage", "True risk", "Test risk", "Then in the queue"]
        print_table(header, through_the_commands(worlds["VGG"], Path(folder)))


if __name__ == "__main__":
    main()
