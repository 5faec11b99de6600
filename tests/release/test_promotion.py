import json

import duckdb
import pytest
from labelled_cases import build, labelled, sound
from sandbox import case

from reviewdesk.scoring import fixed_scores
from reviewdesk.scoring.manifest import read_manifest, write_manifest


def active(box):
    return box.json("status")["active_release"]


@pytest.mark.slow
def test_a_rollback_and_a_run_decide_as_before_and_each_step_shows_in_releases_at_once(box):
    def night(name):
        box.write(
            f"scores/{name}.csv", [case(f"{name}{n}", confidence=value) for n, value in enumerate((0.6, 0.95, 1))]
        )
        box.run()
        return box.rows(f"select decision, release from cases where case_id like '{name}%' order by case_id")

    old = labelled(box, sound(device="unknown")).adopt(0.9)
    before = night("a")
    box.write("scores/waiting.csv", [case("waiting")])
    tables = box.tables()
    with duckdb.connect(box.root / "warehouse.duckdb") as analyst:
        analyst.execute("delete from daily_coverage")
        new = build(box)["release"]
        assert box.json("release", "promote", new)["replaced"] == old
    assert box.row("select release, replaced, certified, threshold from releases where active") == (
        new,
        old,
        True,
        0.99,
    )
    assert box.tables() | {"releases": None} == tables | {"releases": None}
    assert box.value("select count(*) from runs") == 1
    assert box.value("select comment from duckdb_tables() where table_name = 'releases'")
    assert box.value("select tags['storage_version'] from duckdb_databases() where path is not null") == "v1.0.0+"
    assert "already" in box.command("release", "promote", new).stdout

    assert night("b") == [("review", new), ("review", new), ("accept", new)]
    box.command("release", "rollback")
    events = "select action, release, active, active_until is null from releases order by event"
    expected = [("adopt", old, 0, 0), ("build", new, 0, 1), ("promote", new, 0, 0), ("rollback", old, 1, 1)]
    assert box.rows(events) == expected
    assert night("c") == before == [("review", old), ("accept", old), ("accept", old)]
    assert box.rows(events) == expected
    assert box.value(f"select count(*) from cases where release = '{new}'") == 4
    assert [event["action"] for event in box.json("release", "show", old)["history"]] == ["adopt", "rollback"]


def test_each_rollback_goes_back_one_more_even_from_a_ruined_release(box):
    assert "No release is active" in box.command("release", "rollback", exits=3).stderr
    first, second, third = (box.adopt(threshold) for threshold in (0.7, 0.8, 0.9))
    (box.root / "releases" / third / "release.json").unlink()
    assert [box.json("release", "rollback")["release"] for _ in range(2)] == [second, first]
    assert "has none before it" in box.command("release", "rollback", exits=3).stderr
    assert active(box) == first


def newer(folder):
    path = folder / "release.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))


def edited(folder):
    path = folder / "release.json"
    path.write_text(path.read_text().replace('"threshold": 0.8', '"threshold": 0.5'))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (edited, "release.json was changed"),
        (newer, "Upgrade reviewdesk"),
        (lambda folder: (folder / "fixed_scores.json").write_text("{}"), "fixed_scores.json was changed"),
        (lambda folder: (folder / "fixed_scores.json").unlink(), "fixed_scores.json is missing"),
        (lambda folder: folder.rename(folder.with_name("mine")), "is missing"),
    ],
)
def test_a_damaged_release_is_never_made_active(box, damage, words):
    old, new = box.adopt(0.8), box.adopt(0.9)
    damage(box.root / "releases" / old)
    for command in (["verify", old], ["promote", old], ["rollback"]):
        assert words in box.json("release", *command, exits=3)["message"]
    assert active(box) == new


def test_a_release_for_other_classes_is_never_made_active(box):
    old = box.adopt(0.8)
    new = box.configure(classes=["good", "bad"]).adopt(0.9)
    assert "has the classes readable" in box.command("release", "promote", old, exits=3).stderr
    assert active(box) == new


def test_a_whole_release_whose_decisions_this_code_does_not_repeat_fails(box):
    folder = box.root / "releases" / box.adopt(0.8)
    manifest = read_manifest(folder)[1]
    name = write_manifest(folder, type(manifest)(**vars(manifest) | {"temperature": 2.0}))
    folder.rename(folder.with_name(name))
    assert fixed_scores.FILE in box.command("release", "verify", name, exits=3).stderr


@pytest.mark.parametrize("command", ["show", "verify", "replay", "promote"])
@pytest.mark.parametrize("name", ["20260302-00000000", "", "../lake"])
def test_an_unknown_id_is_named(box, command, name):
    box.adopt()
    assert "release list" in box.command("release", command, name, exits=2).stderr
