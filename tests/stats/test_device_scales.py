import numpy as np
import pytest
from scipy.special import expit

from reviewdesk.stats.device_scales import ONE_THRESHOLD, fit_device_scale


def fleet(size, seed=0, odd_sharpness=1.0, odd_bias=0.0, decimals=8):
    """Log-odds that are calibrated on devices a and b. Device c's are multiplied, and its log-odds of error raised."""
    random = np.random.default_rng(seed)
    devices, rank = random.choice(["a", "b", "c"], size), random.gamma(4, 1.2, size)
    errors = random.random(size) < expit(odd_bias * (devices == "c") - rank)
    return np.round(rank * np.where(devices == "c", odd_sharpness, 1), decimals), errors, devices


def test_a_sound_fleet_keeps_one_threshold():
    assert sum(fit_device_scale(*fleet(2000, seed), 0.02).by_device for seed in range(20)) <= 1


def test_one_threshold_leaves_ranks_and_cutoffs_as_they_are():
    assert ONE_THRESHOLD.score([0.5, 0.9], ["a", "b"]).tolist() == [0.5, 0.9]
    assert ONE_THRESHOLD.cutoffs(0.7) == (0.7, {})


def test_a_device_whose_logits_are_halved_gets_half_the_threshold():
    scale = fit_device_scale(*fleet(30_000, odd_sharpness=0.5), 0.02)
    _, own = scale.cutoffs(scale.score([3.0], ["a"])[0])
    assert own == pytest.approx({"a": 3, "b": 3, "c": 1.5}, rel=0.08)


def test_a_device_that_errs_more_gets_a_stricter_threshold_which_an_unknown_device_shares():
    scale = fit_device_scale(*fleet(30_000, odd_bias=1.5), 0.02)
    default, own = scale.cutoffs(scale.score([3.0], ["a"])[0])
    assert default == own["c"] == pytest.approx(4.5, abs=0.6)


@pytest.mark.parametrize("decimals", [0, 8])
def test_the_thresholds_accept_exactly_the_cases_whose_score_reaches_the_cutoff(decimals):
    scale = fit_device_scale(*fleet(3000, odd_sharpness=0.5, decimals=decimals), 0.02)
    rank, _, devices = fleet(500, seed=1, decimals=decimals)
    rank[:4], devices[::5] = [np.nan, -5, 1e6, np.nan], "d"
    score = scale.score(rank, devices)
    assert scale.by_device
    assert np.isnan(score).tolist() == np.isnan(rank).tolist()
    for cutoff in np.unique(score[np.isfinite(score)]):
        default, own = scale.cutoffs(cutoff)
        assert np.array_equal(score >= cutoff, rank >= [own.get(device, default) for device in devices])


def test_weights_undo_a_sample_that_favours_doubtful_cases():
    rank, errors, devices = fleet(60_000, odd_sharpness=0.5)
    chance = np.where(rank < 2.5, 1, 0.2)
    drawn = np.random.default_rng(1).random(len(rank)) < chance
    scale = fit_device_scale(rank[drawn], errors[drawn], devices[drawn], 0.02, weights=1 / chance[drawn])
    assert scale.cutoffs(scale.score([4.0], ["a"])[0])[1]["c"] == pytest.approx(2, rel=0.08)


def test_devices_with_few_receipts_or_always_reviewed_get_no_threshold_of_their_own():
    rank, errors, devices = fleet(6000, odd_sharpness=0.5)
    devices[:100], devices[100:600], receipts = "d", "e", np.arange(6000)
    receipts[:100] //= 10
    scale = fit_device_scale(rank, errors, devices, 0.02, groups=receipts, always_review=["e"])
    assert list(scale.cutoffs(0)[1]) == ["a", "b", "c"]


@pytest.mark.parametrize("rank", [np.nan, 1.0])
def test_cases_that_say_nothing_of_confidence_keep_one_threshold(rank):
    _, errors, devices = fleet(1000)
    assert not fit_device_scale(np.full(1000, rank), errors, devices, 0.02).by_device
