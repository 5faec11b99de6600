import numpy as np
import pytest
from scipy import stats

from reviewdesk.explain.findings import conclude
from reviewdesk.stats.occlusion_effects import altering, effects, excess, paired_interval, rank_correlation
from reviewdesk.stats.regions import box_fault, choose_regions, place

CLEAR, NONE = [1.0, 1.1, 1.2, 1.3, 1.4], [-0.2, -0.1, 0.0, 0.1, 0.3]


def rows(label, paper, blur, alters=(True, True), correlations=(0.1, 0.1), predicted=None):
    """A class's measurements, from each baseline's excesses."""
    common = {"true_class": label, "predicted_class": predicted or label, "untested": None, "peak_in_box": True}
    common |= {"map": [], "randomised_map": [], "background_effect": 0}
    return [
        common | {"baseline": name, "excess": value, "defect_effect": value, "alters": alter, "rank_correlation": like}
        for pair in zip(paper, blur, strict=True)
        for name, value, alter, like in zip(("paper", "blur"), pair, alters, correlations, strict=True)
    ]


@pytest.mark.parametrize(
    ("measured", "verdict", "disagreements"),
    [
        (rows("a", CLEAR, CLEAR) + rows("b", CLEAR, CLEAR), "supported", 0),
        (rows("a", CLEAR, CLEAR) + rows("b", NONE, NONE), "not_supported", 0),
        (rows("a", CLEAR, CLEAR) + rows("b", CLEAR, NONE), "inconclusive", 1),
        (rows("a", CLEAR, NONE, alters=(True, False)), "supported", 1),
        (rows("a", NONE, CLEAR, alters=(True, False)), "inconclusive", 1),
        (rows("a", NONE, NONE, alters=(False, False)), "inconclusive", 0),
        (rows("a", CLEAR[:4], CLEAR[:4]), "inconclusive", 0),
        (rows("a", CLEAR, CLEAR) + rows("a", NONE, NONE, predicted="b"), "supported", 0),
        (rows("a", CLEAR, CLEAR, correlations=(0.49, 0.49)), "supported", 0),
        (rows("a", CLEAR, CLEAR, correlations=(0.0, 0.5)), "not_supported", 0),
        (rows("a", CLEAR, CLEAR, correlations=(None, None)), "inconclusive", 0),
        (rows("a", CLEAR, CLEAR, correlations=(0.1, None)), "supported", 0),
        (rows("a", CLEAR, CLEAR, correlations=(1, 1)) + rows("a", CLEAR * 2, CLEAR * 2, correlations=(None, None)),
         "not_supported", 0),
    ],
)  # fmt: skip
def test_the_verdict_follows_its_rules(measured, verdict, disagreements):
    found = conclude(measured, ["a", "b"], ["paper", "blur"])
    assert (found.verdict, len(found.disagreements)) == (verdict, disagreements)


def test_maps_that_peak_elsewhere_are_called_out_beside_a_pass():
    found = conclude([row | {"peak_in_box": False} for row in rows("a", CLEAR, CLEAR)], ["a"], ["paper", "blur"])
    assert found.verdict == "supported"
    assert "Most maps of a peak away from the defect" in found.notes[0]


def test_a_pass_that_rests_on_the_backgrounds_alone_is_called_out():
    measured = [row | {"defect_effect": 0, "background_effect": -1} for row in rows("a", CLEAR, CLEAR)]
    [note] = conclude(measured, ["a"], ["paper", "blur"]).notes
    assert "Hiding the defects of a does not lower" in note


def test_maps_that_are_flat_under_both_weights_have_no_correlation():
    found = conclude(rows("a", CLEAR, CLEAR, correlations=(None, None)), ["a"], ["paper", "blur"])
    assert [check.rank_correlation for check in found.randomisation] == [None, None]
    assert "could not be compared" in found.reason
    assert "Every map is flat" in found.notes[0]


def test_the_interval_and_the_correlation_are_scipys():
    first, second = np.random.default_rng(0).integers(0, 6, (2, 30)).astype(float)
    assert paired_interval(first - second) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())
    assert paired_interval([1.0]) == (None, None)
    assert rank_correlation(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)
    assert (rank_correlation(first, 0 * first), rank_correlation(0 * first, 0 * first)) == (0, None)


def test_an_effect_is_the_fall_of_the_target_and_rounding_is_none():
    after = [[0, 3], [2, 5], [0, 5.000001], [0, np.inf]]
    np.testing.assert_array_equal(effects([0, 5], after, 1), [2, 0, 0, np.nan])
    np.testing.assert_array_equal(effects([0, 5], after, 1, margin=True), [2, 2, 0, np.nan])


def test_a_baseline_that_hardly_changes_a_region_does_not_alter_it():
    assert [altering(changes) for changes in ([30, 15], [30, 14], [1.9, 1])] == [[1, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize(
    ("sides", "fault"),
    [
        ((0, 0, 1, 0.5), None),
        ((-0.01, 0.1, 1.01, 0.2), None),
        ((0, 0.3, 1, 0.7), "too_large"),
        ((0.9, 0.1, 1.2, 0.2), "outside"),
        ((0.5, 0.1, 0.5, 0.2), "bad_box"),
        ((0.1, 0.1, float("nan"), 0.2), "bad_box"),
        ((None,) * 4, "no_box"),
    ],
)
def test_a_box_that_cannot_be_tested_is_known_by_its_fault(sides, fault):
    assert box_fault(sides) == fault


def test_a_box_lands_inside_the_frame_and_is_never_empty():
    assert place((-0.01, 0.5, 1.01, 0.75), (10, 0, 110, 40)) == (10, 20, 110, 30)
    assert place((0.999, 0, 1, 0.001), (10, 0, 110, 40)) == (109, 0, 110, 1)


def test_backgrounds_are_as_large_as_the_defect_clear_of_it_and_as_inky():
    random, frame, found = np.random.default_rng(0), (5, 0, 55, 80), 0
    for _ in range(30):
        grey = 230 - 200.0 * (random.random((80, 60)) < random.random((8, 1)).repeat(10, axis=0) ** 2)
        x, y, width, height = random.integers((5, 0, 3, 3), (30, 55, 25, 25)).tolist()
        regions = choose_regions(grey, 230, frame, (x, y, x + width, y + height), 4)
        ink = 230 - grey[y : y + height, x : x + width].mean()
        for left, top, right, bottom in regions.backgrounds:
            found += 1
            assert (right - left, bottom - top) == (width, height)
            assert left >= 5
            assert right <= 55
            assert right <= x or left >= x + width or bottom <= y or top >= y + height
            assert ink / 2 - 1e-9 <= 230 - grey[top:bottom, left:right].mean() <= 2 * ink + 4
    assert found > 90


def test_blank_paper_is_no_background_for_print_and_print_comes_before_an_equally_dark_table():
    grey = np.full((90, 40), 230.0)
    grey[0:10:2] = 30
    assert choose_regions(grey, 230, (0, 0, 40, 90), (0, 0, 40, 10), 4).backgrounds == []
    grey[20:50], grey[70:80:2] = 130, 50
    [(_, top, _, _)] = choose_regions(grey, 230, (0, 0, 40, 90), (0, 0, 40, 10), 1).backgrounds
    assert top in (69, 70)


def test_a_model_that_only_weighs_ink_gains_nothing_from_a_paler_background():
    assert excess(defect=3.0, background=2.0, ink=30, background_ink=20) == 0
    assert excess(defect=3.0, background=2.0, ink=20, background_ink=30) == 1
    assert excess(defect=3.0, background=-2.0, ink=30, background_ink=20) == 5


def test_a_model_that_only_counts_ink_against_a_class_gains_nothing_from_a_darker_background():
    assert excess(defect=-2.0, background=-3.0, ink=20, background_ink=30) == 0
