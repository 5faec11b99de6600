"""The occlusion test through the command line, on pages and models whose evidence is known."""

from collections import Counter

import pyarrow.parquet as pq
import pytest
import torch
from sandbox import Sandbox
from stripes import IgnoresWeights, ReadsMark, ReadsSmear, adopt, freeze, page, sides

from reviewdesk.lake import Lake
from reviewdesk.scoring.decoders import Decoder
from reviewdesk.scoring.model import Model

SMALL = ("--right", 6, "--patch", 8, "--stride", 8, "--draws", 2)  # 24 patches
MARKUP = "<img src=x>"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Of 60 pages outside the test population, 4 have the wrong label. `kiosk` has few."""
    box = Sandbox(tmp_path_factory.mktemp("explain") / "project")
    rows = [page(box.root, f"p{n}", n % 2, device="kiosk" if n < 6 else "phone") for n in range(56)]
    rows += [page(box.root, f"w{n}", 0, label="smeared", **sides(0.25, 0.5, 0.5, 0.7)) for n in range(3)]
    rows += [page(box.root, "w3", 1, label="clean", case_id=MARKUP, device=MARKUP, **sides("", "", "", ""))]
    rows += [page(box.root, f"t{n}", 1, population="test", device="held-out") for n in range(2)]
    freeze(box, rows)
    box.sound = adopt(box, ReadsSmear())
    return box


@pytest.fixture(scope="module")
def sound(project):
    return project.json("explain", "--release", project.sound, *SMALL)


def stored(project, result):
    (path,) = project.root.glob(f"lake/explanations/{result['explanation']:08d}-*.parquet")
    return pq.read_table(path).to_pylist()


def effects(result, right=True):
    return {effect["baseline"]: effect for effect in result["effects"] if effect["right"] == right}


def test_a_model_that_reads_the_defect_is_supported(sound):
    assert (sound["verdict"], sound["tested_classes"], sound["disagreements"]) == ("supported", ["smeared"], [])
    assert all(effect["low"] > 5 and effect["peak_in_box"] == 1 for effect in effects(sound).values())
    assert "Not tested: clean" in sound["reason"]
    assert "no defect box" in sound["untested_classes"]["clean"]


def test_an_equally_accurate_model_that_reads_a_corner_mark_is_not(project, sound):
    adopt(project, ReadsMark())
    result = project.json("explain", *SMALL, exits=3)
    assert result["verdict"] == "not_supported"
    assert "For smeared, neither baseline" in result["reason"]
    assert "weights" not in result["reason"]
    answers = [[(row["case_id"], row["predicted_class"]) for row in stored(project, r)] for r in (result, sound)]
    assert answers[0] == answers[1]


def test_release_show_gives_that_releases_latest_verdict(project, sound):
    release = adopt(project, ReadsSmear())
    assert "Occlusion test: none yet" in project.command("release", "show", release).stdout
    project.command("explain", *SMALL)
    project.command("explain", "--budget", 11)
    assert "Occlusion test: inconclusive" in project.command("release", "show", release).stdout
    assert project.json("release", "show", release)["explanation"]["verdict"] == "inconclusive"


def test_a_map_that_ignores_the_weights_fails_however_well_it_lines_up(project):
    adopt(project, IgnoresWeights())
    result = project.json("explain", *SMALL, exits=3)
    assert all(effect["low"] > 0 for effect in effects(result).values())
    assert "hardly depend on the weights" in result["reason"]
    assert min(check["rank_correlation"] for check in result["randomisation"]) > 0.95


def test_a_binary_model_whose_defect_logit_is_constant_is_judged_by_its_log_odds(project):
    class Binary(ReadsSmear):
        def forward(self, batch):
            logit = 2 * super().forward(batch)[:, :1]
            return torch.cat([logit, torch.zeros_like(logit)], dim=1)

    adopt(project, Binary())
    result = project.json("explain", *SMALL)
    assert (result["protocol"]["target"], result["verdict"]) == ("margin", "supported")
    assert effects(project.json("explain", *SMALL, "--target", "predicted", exits=3))["paper"]["defect_effect"] == 0


def test_the_sample_spans_classes_devices_and_mistakes_and_never_the_test_population(project, sound):
    rows = [row for row in stored(project, sound) if row["baseline"] == "paper"]
    assert Counter((row["true_class"], row["predicted_class"], row["device"]) for row in rows) == {
        **{(label, label, device): 3 for label in ("clean", "smeared") for device in ("kiosk", "phone")},
        ("smeared", "clean", "phone"): 3,
        ("clean", "smeared", MARKUP): 1,
    }
    assert sound["sample"]["screened"] == 60
    assert {name: effect["cases"] for name, effect in effects(sound, right=False).items()} == {"paper": 3, "blur": 3}


def test_the_protocol_is_recorded_and_its_seed_repeats_the_result(project, sound):
    record = Lake(project.root / "lake").records("explanations")[sound["explanation"] - 1]
    expected = {"patch": 8, "stride": 8, "target": "predicted", "baselines": ["paper", "blur"], "seed": 0, "right": 6}
    assert record["protocol"].items() >= expected.items()
    again, other = (project.json("explain", "--release", project.sound, *SMALL, "--seed", seed) for seed in (0, 1))
    assert (again["effects"], again["randomisation"]) == (sound["effects"], sound["randomisation"])
    assert other["effects"] != sound["effects"]


@pytest.mark.parametrize(("budget", "mapped"), [(11, 0), (107, 0), (108, 1), (700, 5), (60_000, 16)])
def test_the_budget_caps_the_passes_and_each_image_is_decoded_once(project, monkeypatch, budget, mapped):
    passes, decoded, logits, decode = [], [], Model.logits, Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda *given: decoded.append(given[2]) or decode(*given))

    def counted(model, batch, *options):
        brightest = (model.normalise(batch) if batch.dtype == torch.uint8 else batch).amax((1, 2, 3))
        passes.append(int((brightest == model.normalise(model.buffer().fill_(230)).max()).sum()))
        return logits(model, batch, *options)

    monkeypatch.setattr(Model, "logits", counted)  # counts pages, whose paper is 230, and not the checks of loading
    done = project.command("explain", "--release", project.sound, *SMALL, "--budget", budget)
    result = Lake(project.root / "lake").latest("explanations")
    promised = int(done.stderr.removeprefix("At most ").split()[0].replace(",", ""))
    assert sum(passes) == result["forward_passes"] <= promised <= budget
    assert result["sample"]["mapped"] == mapped
    assert sum(content.startswith(b"\x89PNG") for content in decoded) == result["sample"]["screened"]
    assert ("Raise --budget" in done.stdout) == (budget < 60_000)


def test_a_budget_too_small_for_one_cases_maps_still_tests_regions_and_passes_nothing(project):
    result = project.json("explain", "--release", project.sound, "--patch", 2, "--budget", 1000)
    assert (result["verdict"], result["tested_classes"]) == ("inconclusive", ["smeared"])
    assert "one case takes 5,840 forward passes" in result["notes"][-1]  # 1 + 10 + 4 * 47 * 31 + 1


def test_the_measurements_are_in_a_checked_table_at_once_and_the_next_run_keeps_them(project, sound):
    project.run()
    result = project.json("explain", "--release", project.sound, *SMALL)
    found = project.row(f"""
        select count(*), any_value(verdict), any_value(patch),
            avg(excess) filter (baseline = 'blur' and true_class = predicted_class)
        from explanations where explanation = {result["explanation"]}
    """)
    assert found == (32, "supported", 8, pytest.approx(effects(sound)["blur"]["excess"]))
    amended = project.rows("from explanations")
    assert project.run()["status"] == "published"
    assert project.rows("from explanations") == amended
    checks = "select tool, bool_and(passed) from checks where table_name = 'explanations' group by 1 order by 1"
    assert project.rows(checks) == [("great_expectations", True), ("pandera", True)]


def test_the_page_shows_the_verdict_and_every_case_and_loads_nothing(project, sound, browser):
    seen = browser.open(project.root / sound["report"])
    assert seen.page.evaluate("document.documentElement.scrollHeight") < 3000
    (example,) = seen.page.locator(".example figcaption").all_inner_texts()
    assert example.startswith("smeared: case")
    seen.unfold()
    assert (seen.outside, seen.errors, seen.scrolls_sideways) == ([], [], False)
    for words in ("Verdict: supported", "no substitute for the held-out decision checks", f"Device {MARKUP}"):
        assert words in seen.text
    assert [{"paper", "blur", "smeared"} <= set(labels) for labels in seen.charts] == [True, True]
    drawn = "cases => cases.map(each => [...each.querySelectorAll('img')].filter(map => map.naturalWidth).length)"
    assert seen.page.locator(".case").evaluate_all(drawn) == [4] * 16
    assert seen.page.locator(".case:has(rect)").count() == 9


def test_the_chart_draws_no_interval_for_a_single_case(project, browser):
    result = project.json("explain", "--release", project.sound, *SMALL, "--wrong", 1, "--budget", 240)
    charts = browser.open(project.root / result["report"]).unfold().page.locator(".chart").all()
    assert [chart.locator(".errorbar path").count() for chart in charts] == [2, 0]  # right cases, and the wrong one


def test_a_small_budget_maps_one_case_and_the_others_say_that_they_have_no_maps(project):
    result = project.json("explain", "--release", project.sound, *SMALL, "--budget", 240)
    cases = (project.root / result["report"]).read_text().split('<section class="case"')[1:]
    assert sorted(("Random weights" in case, " No maps" in case) for case in cases) == [
        *[(False, True)] * (len(cases) - 1),
        (True, False),
    ]
