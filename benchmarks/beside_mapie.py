"""Certify a threshold beside MAPIE's Learn Then Test, on the same labels. Needs `pip install mapie==1.6.0`.

    python benchmarks/beside_mapie.py [--draws N] [--days N]

MAPIE controls the precision of "this prediction is right", which is 1 - risk. Its thresholds are 100 quantiles of the
traffic's confidences. It takes no weights, so of a production sample it gets either every label as it is, or the audits
and as large a share of the referrals. The public data's folder is REVIEWDESK_SHARED (default ../shared).
"""

import argparse
import time
import warnings

import numpy as np
from certification import TARGET, print_table, with_pilot
from from_production import AUDIT_RATE, BUDGET, FIRST_LABELS, World
from mapie.risk_control import BinaryClassificationController

from reviewdesk.stats.alpha_spending import next_look
from reviewdesk.stats.certification import certify_cases


def mapie(truth, confidence, errors, method, pilot=None):
    thresholds = np.unique(np.quantile(truth.confidence, np.arange(100) / 100, method="lower"))
    controller = BinaryClassificationController(
        lambda cases: np.column_stack([1 - cases[:, 0], cases[:, 0]]),
        "precision",
        1 - TARGET,
        1 - BUDGET,
        list_predict_params=thresholds[thresholds <= confidence.max()],
        fwer_method=method,
    )
    if pilot:
        controller.learn_fixed_sequence_order(pilot[0][:, None], (~pilot[1]).astype(int))
    controller.calibrate(confidence[:, None], (~errors).astype(int))
    return min(controller.valid_predict_params, default=None)


def on_labelled_sets(world, rng):
    truth = world.truth
    cases, pilot = (truth.draw(rng, world.first_labels) for _ in range(2))
    yield lambda: with_pilot(truth, cases, pilot)
    yield lambda: mapie(truth, *cases[:2], "bonferroni_holm")
    yield lambda: mapie(truth, *cases[:2], "split_fixed_sequence", pilot)


def on_production(world, rng, days):
    def expanded(counts):
        _, place, outcome = np.nonzero(counts)
        return np.repeat(world.edges[place], counts[counts > 0]), np.repeat(outcome == 1, counts[counts > 0])

    truth, threshold = world.truth, world.first_threshold(rng)
    counts = world.traffic(rng, days * 20_000, threshold)
    even = np.array([rng.binomial(counts[0], AUDIT_RATE), counts[1]])
    limits = (TARGET, 1 - next_look(BUDGET, None).alpha, None, 0.25, False, truth.at(threshold)[0])
    yield lambda: certify_cases(world.sample(counts), *limits).threshold
    yield lambda: mapie(truth, *expanded(even), "bonferroni_holm")
    yield lambda: mapie(truth, *expanded(counts), "bonferroni_holm")


def cells(world, draws, methods):
    """For each method: the mean true coverage, the share of draws over target, and the time of one call."""
    rng, found = np.random.default_rng(0), []
    for _ in range(draws):
        for method in methods(world, rng):
            start = time.process_time()
            threshold = method()
            found.append((time.process_time() - start, *world.truth.at(threshold)))
    for seconds, coverage, risk in np.reshape(found, (draws, -1, 3)).transpose(1, 2, 0):
        yield f"{100 * coverage.mean():.1f} ({100 * np.mean(risk > TARGET):.1f}%), {1000 * seconds.mean():.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=25, help="labelled sets; production gets a fifth as many")
    parser.add_argument("--days", type=int, default=28)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="mapie")  # it warns whenever no threshold is valid
    worlds = {name: World(name) for name in FIRST_LABELS}
    print_table(
        ["Labelled sets", "reviewdesk", "MAPIE, Holm", "MAPIE, split fixed sequence"],
        (
            [f"{name}, {world.first_labels:,}", *cells(world, arguments.draws, on_labelled_sets)]
            for name, world in worlds.items()
        ),
    )
    print_table(
        [f"{arguments.days} days of production", "reviewdesk", "MAPIE, equal chances", "MAPIE, every label"],
        (
            [name, *cells(world, arguments.draws // 5, lambda *given: on_production(*given, arguments.days))]
            for name, world in worlds.items()
        ),
    )


if __name__ == "__main__":
    main()
