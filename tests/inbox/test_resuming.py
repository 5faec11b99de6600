import pytest
from models import export
from shaded_photos import assert_scored, write_night

from reviewdesk.flows.runtime import workers
from reviewdesk.scoring import decoders


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2")


@pytest.fixture
def disk(monkeypatch):
    """The shades of the photos that are read, in parts of ten, from a disk that fails at those in `failing`."""

    class Disk:
        read, failing = [], {25}

    def read(path):
        if path.suffix == ".png":
            if int(path.stem) in Disk.failing:
                raise OSError(5, "Input/output error")
            Disk.read.append(int(path.stem))
        return read_image(path)

    read_image = decoders.content_of
    monkeypatch.setattr(decoders, "content_of", read)
    monkeypatch.setattr(workers.ThisMachine, "part_size", lambda *_: 10)
    return Disk


def test_a_batch_resumes_from_its_last_finished_part_and_tries_its_fallbacks_again(box, model, disk):
    box.adopt(0.9, "--model", model)
    late = write_night(box, 35)[3]
    late.rename(box.root / "late.png")
    box.run(exits=1)

    (box.root / "late.png").rename(late)
    disk.read, disk.failing = [], set()
    box.run()
    assert sorted(disk.read) == [3, *range(20, 35)]
    assert_scored(box, 35)
    assert not (box.root / ".reviewdesk/scored").exists()


def test_another_release_scores_everything_again(box, model, disk):
    box.adopt(0.9, "--model", model)
    write_night(box, 35)
    box.run(exits=1)
    box.adopt(0.8, "--model", model)
    disk.read, disk.failing = [], {34}
    box.run(exits=1)
    assert set(disk.read) >= set(range(30))
