import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from models import Brightness, convolutional, export
from PIL import Image
from torch import nn
from torch.export import Dim

from reviewdesk.errors import UsageError
from reviewdesk.scoring.cores import usable_cores
from reviewdesk.scoring.engine import on_every_core, score
from reviewdesk.scoring.graph import speed_up
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.model import load_model

COLOUR = Preprocessing(height=24, width=16, channels=3, mean=[0.4, 0.5, 0.6], std=[0.2, 0.3, 0.4], resize="stretch")
SHAPE = (3, 24, 16)


class Wrapped(nn.Module):
    """A convolutional network, called as `call(network, batch)`."""

    def __init__(self, call):
        super().__init__()
        self.network, self.call = convolutional(3), call

    def forward(self, batch):
        return self.call(self.network, batch)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for number in range(11):
        Image.fromarray(random.integers(0, 256, (5, 4, 3), np.uint8)).save(folder / f"{number}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2", convolutional(3), SHAPE)


@pytest.fixture(scope="module")
def model(archive):
    return load_model(archive, COLOUR, 3)


def eager(module, paths):
    pixels = np.stack([Image.open(path).resize((16, 24), Image.Resampling.BILINEAR) for path in paths])
    batch = torch.tensor((pixels / 255 - COLOUR.mean) / COLOUR.std).float().permute(0, 3, 1, 2).contiguous()
    with torch.no_grad():
        return module(batch).numpy()


def assert_as_eager(path, module, images):
    logits, fallbacks = score(load_model(path, COLOUR, 3), images)
    assert fallbacks == [None] * len(images)
    np.testing.assert_allclose(logits, eager(module, images), atol=1e-4)


def refusal(path, preprocessing=COLOUR, classes=3):
    with pytest.raises(UsageError) as caught:
        load_model(path, preprocessing, classes)
    assert str(path) in str(caught.value)
    return str(caught.value)


def repacked(archive, path, changes):
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(path, "w") as target:
        records = {name.removeprefix("model/"): source.read(name) for name in source.namelist()}
        for name, content in (records | changes(records)).items():
            target.writestr(f"model/{name}", content)
    return path


@pytest.mark.parametrize("batch", [Dim("any"), 1, 4, 7, Dim("few", max=3), Dim("many", min=6, max=9)], ids=str)
def test_any_exported_batch_size_gives_eager_logits_in_input_order(tmp_path, images, batch):
    assert_as_eager(export(tmp_path / "m.pt2", convolutional(3), SHAPE, batch), convolutional(3), images)


def test_a_batch_size_that_must_be_a_multiple_is_respected(tmp_path, images):
    module = Wrapped(lambda network, batch: network(batch).view(-1, 3, 3).flatten(0, 1))
    assert_as_eager(export(tmp_path / "m.pt2", module, SHAPE, 3 * Dim("k", min=2, max=9)), convolutional(3), images)


def test_free_sizes_and_a_keyword_input_are_accepted(tmp_path, images):
    free = {"batch": {0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO}}
    program = torch.export.export(Brightness(), (), {"batch": torch.zeros(2, 3, 40, 50)}, dynamic_shapes=free)
    torch.export.save(program, tmp_path / "m.pt2")
    assert_as_eager(tmp_path / "m.pt2", Brightness(), images)


@pytest.mark.parametrize("wrap", [lambda logits: (logits,), lambda logits: {"logits": logits}], ids=["tuple", "dict"])
def test_logits_may_come_in_a_tuple_or_a_dict(tmp_path, images, wrap):
    path = export(tmp_path / "m.pt2", Wrapped(lambda network, batch: wrap(network(batch))), SHAPE)
    assert_as_eager(path, convolutional(3), images)


@pytest.mark.parametrize(
    "call",
    [
        lambda network, batch: network[-1](network[:-2](batch).view(batch.shape[0], -1)),
        lambda network, batch: network(batch) + batch.as_strided((4, 3), (3 * 24 * 16, 1)),
        lambda network, batch: network(batch) + network[0](batch).mean(dim=(2, 3))[:, :3],
        lambda network, batch: network[2:](network[1](features := network[0](batch)) + features),
        lambda network, batch: network(batch.mul_(2)),
    ],
    ids=["view", "strides", "shared weights", "skip round a batch norm", "writes to its input"],
)
def test_speeding_a_model_up_never_changes_its_logits(tmp_path, images, call):
    assert_as_eager(export(tmp_path / "m.pt2", Wrapped(call), SHAPE, 4), Wrapped(call), images[:4])


def test_batch_norm_is_folded_into_its_convolution(archive):
    network, batch = speed_up(torch.export.load(archive).module()), torch.rand(2, *SHAPE)
    assert "batch_norm" not in network.code
    torch.testing.assert_close(network(batch), convolutional(3)(batch))


def test_the_rewritten_graph_is_the_one_that_runs(model):
    with torch.profiler.profile() as profile:
        model.logits(model.noise(0))
    assert not [event.key for event in profile.key_averages() if "batch_norm" in event.key]


@pytest.mark.parametrize("fault", ["missing", "other arguments", "wrong results"])
def test_without_the_private_onednn_operators_the_logits_and_the_other_rewrites_stay(
    archive, images, monkeypatch, fault
):
    reorder = torch.ops.mkldnn._reorder_convolution_weight
    broken = {
        "missing": lambda *_: torch.ops.mkldnn._no_such_operator,
        "other arguments": lambda *_: reorder(),
        "wrong results": lambda weight, *geometry: reorder(-weight, *geometry),
    }
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_convolution_weight", broken[fault])
    model = load_model(archive, COLOUR, 3)
    assert "mkldnn" not in model._network.code
    assert "batch_norm" not in model._network.code
    np.testing.assert_allclose(score(model, images)[0], eager(convolutional(3), images), atol=1e-4)


def test_a_bad_image_does_not_change_its_neighbours(model, images):
    logits, fallbacks = score(model, [images[0], None, __file__, images[1], *[None] * 8, images[2]])
    assert fallbacks == [None, "missing_image", "unreadable_image", None, *["missing_image"] * 8, None]
    np.testing.assert_allclose(logits[[0, 3, 12]], eager(convolutional(3), images[:3]), atol=1e-4)


def test_progress_adds_up_to_the_images(model, images):
    steps = []
    score(model, [*images, None] * 20, progress=steps.append)
    assert sum(steps) == 240
    assert len(steps) > 1


def test_float_batches_of_any_length_go_through_the_same_model(model):
    batch = torch.rand(model.batch_size + 1, *SHAPE)
    np.testing.assert_allclose(model.logits(batch), convolutional(3)(batch).detach(), atol=1e-4)


def test_work_is_taken_only_a_little_ahead_of_its_results():
    items = iter(range(1_000_000))
    results = on_every_core(str, items)
    assert [next(results), next(results)] == ["0", "1"]
    results.close()
    assert next(items) < 100 * usable_cores()


def test_scoring_leaves_the_callers_torch_threads_as_they_were(model, images):
    threads = torch.get_num_threads()
    score(model, images)
    assert list(on_every_core(lambda _: torch.get_num_threads(), range(3))) == [1, 1, 1]
    assert torch.get_num_threads() == threads


def test_a_failing_disk_fails_the_scoring(model, images, monkeypatch):
    def fail(path):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(Path, "read_bytes", fail)
    with pytest.raises(OSError, match=r"Input/output error.*\.png"):
        score(model, images)


def test_a_wrong_input_shape_names_the_settings_to_change(archive):
    message = refusal(archive, replace(COLOUR, channels=1, height=256, mean=[0.5], std=[0.5]))
    assert "(N, 3, 24, 16)" in message
    assert "Set channels = 3, height = 24 under [model]" in message


def test_a_wrong_class_count_names_the_setting_to_change(archive):
    assert "returns 3 logits an image, but the settings name 2 classes" in refusal(archive, classes=2)


@pytest.mark.parametrize(
    ("module", "shape", "expected"),
    [
        (nn.Linear(5, 3), (5,), "must take one float32 batch"),
        (Brightness(), (24, 16, 3), "1 or 3 channels"),
        (Brightness(1), SHAPE, "For a binary model"),
        (Wrapped(lambda network, batch: (network(batch), batch + 1)), SHAPE, "one float tensor of logits"),
        (Wrapped(lambda network, batch: network(batch).argmax(1)), SHAPE, "one float tensor of logits"),
        (convolutional(3).train(), SHAPE, "training mode"),
        (nn.Sequential(nn.Dropout(), convolutional(3)), SHAPE, "training mode"),
    ],
)
def test_a_model_that_is_no_image_classifier_is_refused_with_the_way_out(tmp_path, module, shape, expected):
    assert expected in refusal(export(tmp_path / "m.pt2", module, shape))


def test_a_file_that_is_no_export_archive_is_refused(tmp_path, archive):
    path = tmp_path / "m.pt2"
    torch.save(convolutional().state_dict(), checkpoint := io.BytesIO())
    for content in (b"", b"text", checkpoint.getvalue(), archive.read_bytes()[:2000]):
        path.write_bytes(content)
        assert "is not a torch.export archive" in refusal(path)


@pytest.mark.slow
def test_a_damaged_archive_is_refused_without_torchs_logs(tmp_path, archive):
    path = repacked(archive, tmp_path / "m.pt2", lambda records: {"data/weights/weight_0": b"1234"})
    code = f"""
from pathlib import Path
from reviewdesk.scoring.archive import load_program
try:
    load_program(Path({str(path)!r}), "m.pt2")
except ValueError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("m.pt2 cannot be read")
    assert done.stderr == ""


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "record",
    ["data/sample_inputs/model.pt", "data/weights/weight_0", "data/weights/model.pt", "data/aotinductor/m/m.so"],
)
def test_pickled_objects_and_compiled_code_are_never_loaded(tmp_path, archive, record):
    def changes(records):
        torch.save(LeavesAMark(tmp_path / "mark"), pickled := io.BytesIO())
        weights = json.loads(records["data/weights/model_weights_config.json"])
        weights["config"]["0.weight"]["use_pickle"] = record.endswith("weight_0")
        return {record: pickled.getvalue(), "data/weights/model_weights_config.json": json.dumps(weights)}

    assert record in refusal(repacked(archive, tmp_path / "m.pt2", changes))
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("plain", "code"),
    [
        ("Symbol(", "open('MARK', 'w') and Symbol("),
        ("Symbol(", "S('print')() or Symbol("),
        ("torch.ops.aten.relu_.default", "torch.os.getcwd"),
        ("torch.ops.aten.relu_.default", "torch.ops.aten.from_file.default"),
        ('"0.weight"', json.dumps("0\"), open('MARK', 'w'), (\".weight")),
        (r"\"context\": \"null\"", r"\"context\": {\"default_factory_module\": \"this\"}"),
    ],
)
def test_code_in_the_graphs_text_is_never_run(tmp_path, archive, plain, code):
    def changes(records):
        graph = records["models/model.json"].decode()
        return {"models/model.json": graph.replace(plain, code.replace("MARK", str(tmp_path / "mark")))}

    assert "of models/model.json" in refusal(repacked(archive, tmp_path / "m.pt2", changes))
    assert not (tmp_path / "mark").exists()
