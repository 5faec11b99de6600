import hashlib
import json
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from models import export

from reviewdesk.cli import main
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.releases import active_release
from reviewdesk.project import Project
from reviewdesk.release.adopt import adopt


def configured(root, text='classes = ["healthy", "fault"]'):
    (root / "reviewdesk.toml").write_text(text)
    return Project(root)


@pytest.fixture
def project(tmp_path):
    return configured(tmp_path)


def release(project, *arguments):
    return CliRunner().invoke(main, ["release", *map(str, arguments), "--project", str(project.root)])


def test_a_new_project_has_no_release(project):
    assert active_release(project) is None
    assert json.loads(release(project, "list", "--json").stdout) == []
    assert "release adopt" in release(project, "list").stdout


def test_an_adopted_policy_is_active_and_uncertified(project):
    result = json.loads(release(project, "adopt", "--threshold", 0.8, "--temperature", 1.5, "--json").stdout)
    assert (result["threshold"], result["temperature"], result["certified"]) == (0.8, 1.5, False)
    active = active_release(project)
    assert (active.id, active.folder) == (result["release"], project.root / "releases" / result["release"])
    assert (active.policy.threshold, active.policy.temperature, active.model_revision) == (0.8, 1.5, None)


def test_the_latest_release_is_active_and_none_is_deleted(project):
    names = [adopt(project, 0.9, revision="007").id for _ in range(3)]
    listed = json.loads(release(project, "list", "--json").stdout)
    assert len(set(names)) == 3
    assert [(row["release"], row["active"]) for row in listed] == list(zip(names, [False, False, True], strict=True))
    assert release(project, "list").stdout.count(" 007") == 3


def test_a_release_keeps_the_settings_that_it_was_adopted_with(tmp_path):
    settings = """
        classes = ["a", "b", "c"]
        model = { height = 8, width = 6, resize = "pad" }
        policy = { max_risk = 0.05, always_review = ["Kiosk"] }
    """
    model = export(tmp_path / "mine.pt2", shape=(1, 8, 6))
    result = release(configured(tmp_path, settings), "adopt", "--threshold", 0.9, "--model", model, "--fast")
    assert (result.exit_code, result.stderr) == (0, "")
    digest = hashlib.sha256(model.read_bytes()).hexdigest()
    model.unlink()
    active = active_release(configured(tmp_path, 'classes = ["a", "b", "c"]'))
    stored = json.loads((active.folder / "release.json").read_text())
    assert stored["preprocessing"] == {
        "height": 8,
        "width": 6,
        "channels": 1,
        "mean": [0.5],
        "std": [0.5],
        "resize": "pad",
        "crop_fraction": 0.875,
        "crop_rounding": "even",
        "interpolation": "bilinear",
        "resizer": "pillow",
    }
    assert stored["limits"] == {"max_risk": 0.05, "assurance": 0.95, "min_coverage": 0.25}
    assert (stored["decoding"], stored["precision"], stored["files"]["model.pt2"]) == ("scaled", "float32", digest)
    assert active.decide([active.folder / "fixed_batch/0.jpg"], ["kiosk"])["reason"].to_pylist() == ["always_review"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--threshold 0.3", "would accept every case"),
        ("--threshold 0.5", "would accept every case"),
        ("--threshold 90", "would refer every case"),
        ("--threshold nan", "--threshold is nan"),
        ("--threshold nan --selection-score", "--threshold is nan"),
        ("--threshold 0.9 --temperature 0", "--temperature is 0"),
        ("--threshold 0.9 --temperature nan", "--temperature is nan"),
        ("--threshold 0.9 --temperature 2 --selection-score", "either it or --temperature"),
        ("--threshold 0.9 --model m.pt2 --selection-score", "either it or --model"),
        ("--threshold 0.9 --fast", "Add --model"),
        ("--threshold 0.9 --model none.pt2", "none.pt2 is not a file"),
    ],
)
def test_a_policy_that_makes_no_sense_is_refused_and_the_active_one_stays(project, options, message):
    before = adopt(project, 0.9)
    result = release(project, "adopt", *options.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert active_release(project).id == before.id
    assert list(project.releases.iterdir()) == [before.folder]


def test_a_model_that_does_not_match_is_refused_under_the_users_name_for_it(project):
    model = export(project.root / "mine.pt2")
    result = release(project, "adopt", "--threshold", 0.9, "--model", model)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"{model} returns 3 logits an image, but the settings name 2 classes.")
    assert active_release(project) is None


@pytest.mark.parametrize("threshold", [-2.5, 0.3, 80])
def test_a_selection_score_may_have_any_scale(project, threshold):
    policy = adopt(project, threshold, selection_score=True).policy
    assert (policy.threshold, policy.selection_score) == (threshold, True)


def test_adopting_without_a_model_never_imports_torch(project):
    command = [sys.executable, "-X", "importtime", "-m", "reviewdesk", "release", "adopt", "--threshold", "0.9"]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True)
    assert "reviewdesk.release.adopt" in done.stderr
    assert " torch" not in done.stderr


def test_a_release_is_not_used_for_other_classes(project):
    adopt(project, 0.9)
    with pytest.raises(UsageError, match=r"classes healthy, fault, but reviewdesk\.toml has fault, healthy"):
        active_release(configured(project.root, 'classes = ["fault", "healthy"]'))


def test_a_lost_release_is_named_and_hides_no_other(project):
    kept, lost = adopt(project, 0.9), adopt(project, 0.8)
    shutil.rmtree(lost.folder)
    with pytest.raises(ReviewdeskError, match=f"{lost.id}, the active release, is missing"):
        active_release(project)
    listed = release(project, "list").stdout
    assert kept.id in listed
    assert f"{lost.id} (active): " in listed
