"""Compare a threshold for each device with one for all, by simulation on real model outputs.

    python benchmarks/device_thresholds.py [--draws N]

A fleet has four devices with VGG's outputs, of which one, with 20% of the traffic, is distorted. Each draw fits the
scale on one labelled set, and certifies and checks the devices on another of the same size, as a build does.
"""

import argparse

import numpy as np
from certification import TARGET, Truth, print_table
from public_data import read_scores

from reviewdesk.scoring.policy import log_odds
from reviewdesk.stats.certification import certify_cases
from reviewdesk.stats.device_check import failing_devices
from reviewdesk.stats.device_scales import ONE_THRESHOLD, fit_device_scale
from reviewdesk.stats.labelled_cases import labelled_cases

SHARES = {"a": 0.4, "b": 0.25, "c": 0.15, "odd": 0.2}
# The odd device's outputs, the factor on its logits, and the factor on its odds of error.
FLEETS = {
    "None is odd": ("VGG", 1, 1),
    "It has the wide ResNet's outputs": ("Wide ResNet", 1, 1),
    "Logits doubled": ("VGG", 2, 1),
    "Logits halved": ("VGG", 0.5, 1),
    "Four times the odds of error": ("VGG", 1, 4),
    "Four times the odds of error, and logits doubled": ("VGG", 2, 4),
}


def fleet(outputs, sharpness, odds):
    """Every receipt of every device. Log-odds stand for the confidence: they rank alike, and do not saturate."""
    parts = []
    for device, share in SHARES.items():
        name, factor, repeats = (outputs, sharpness, odds) if device == "odd" else ("VGG", 1, 1)
        probabilities, labels = read_scores(name)
        errors = probabilities.argmax(axis=1) != labels
        rows = np.repeat(np.arange(len(labels)), np.where(errors, repeats, 1))
        confidence = log_odds(factor * np.log(np.maximum(probabilities, 1e-300)))
        parts.append(np.broadcast_arrays(confidence[rows], errors[rows], device, share / len(rows)))
    confidence, errors, devices, chance = map(np.concatenate, zip(*parts, strict=True))
    return Truth(confidence, errors, np.ones(len(errors), int), devices, chance)


def choose(scale, calibration, labelled):
    """The laxest certified cutoff, and the laxest that also passes the device check."""
    pilot, cases = (labelled_cases(scale.score(each[0], each[3]), *each[1:]) for each in (calibration, labelled))
    grid = certify_cases(cases, TARGET, 0.95, pilot, 0, False).grid
    eligible = grid.cutoff[grid.eligible].tolist()
    failing = failing_devices(cases, eligible, TARGET)
    passing = [cutoff for cutoff, devices in zip(eligible, failing, strict=True) if not devices]
    return min(eligible, default=None), min(passing, default=None)


def outcome(truth, scale, cutoff, rows):
    """True coverage and risk of the thresholds that a release would hold. A conflict covers nothing."""
    if cutoff is None:
        return 0, 0
    default, own = scale.cutoffs(cutoff)
    accepted = truth.labelled.copy()
    for device, members in rows.items():
        accepted[members] *= truth.confidence[members] >= own.get(device, default)
    return accepted.sum(), accepted[truth.errors].sum() / (accepted.sum() or 1)


def simulate(truth, labels, draws):
    """Percentages: the draws with device thresholds; and mean coverage and draws over target, each by (scale, check).

    Scale 0 is one threshold and 1 the fitted scale. Check 0 is the certificate alone, and 1 adds the device check.
    """
    rng, used, found = np.random.default_rng(0), 0, []
    rows = {device: np.flatnonzero(truth.devices == device) for device in SHARES}
    for _ in range(draws):
        calibration, labelled = truth.draw(rng, labels), truth.draw(rng, labels)
        fitted = fit_device_scale(calibration[0], calibration[1], calibration[3], TARGET)
        used += fitted.by_device
        both = [
            [outcome(truth, scale, cutoff, rows) for cutoff in choose(scale, calibration, labelled)]
            for scale in [ONE_THRESHOLD, fitted][: 1 + fitted.by_device]
        ]
        found.append([both[0], both[-1]])
    coverage, risk = np.moveaxis(found, -1, 0)
    return 100 * used / draws, 100 * coverage.mean(axis=0), 100 * (risk > TARGET).mean(axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=500, help="labelled sets a row")
    draws = parser.parse_args().draws

    def rows():
        for title, distortion in FLEETS.items():
            truth = fleet(*distortion)
            for labels in (1000, 3000):
                used, coverage, over = simulate(truth, labels, draws)
                cells = (f"{mean:.1f} ({share:.1f}%)" for mean, share in zip(coverage.T.flat, over.T.flat, strict=True))
                yield [title, f"{labels:,}", f"{used:.0f}%", *cells]

    print(f"Mean true coverage in percent (share of {draws:,} draws whose true risk is over {TARGET:.0%})")
    columns = ["One threshold", "By device", "One threshold, device check", "By device, device check"]
    print_table(["The odd device", "Labels", "Draws by device", *columns], rows())


if __name__ == "__main__":
    main()
