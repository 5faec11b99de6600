"""`reviewdesk.export`, and archives from other exporters. It needs only what a GPU worker has."""

import copy
import io
import json
import tomllib
import zipfile
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from models import Brightness, convolutional, export
from torch import nn

import reviewdesk
from reviewdesk.errors import UsageError
from reviewdesk.scoring import signature
from reviewdesk.scoring.archive import load_program
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release_writer import write_release

INPUT = {"height": 24, "width": 16, "channels": 3, "mean": [0], "std": [1], "resize": "stretch"}
MANIFEST = Manifest(classes=["a", "b", "c"], threshold=0.9, preprocessing=INPUT)
SHAPE = (3, 24, 16)
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 24, 16, 3), np.uint8)


class Output(OrderedDict):
    """As a transformers model returns: a class that torch cannot serialise."""


class AsUsersHaveIt(nn.Module):
    def __init__(self, wrap=lambda logits: Output(logits=logits, features=2 * logits)):
        super().__init__()
        self.network, self.dropout, self.wrap = convolutional(3), nn.Dropout(), wrap
        self.offset = torch.tensor(0.25)  # not a buffer, so `to` does not move it

    def forward(self, pixel_values, labels=None):
        return self.wrap(self.dropout(self.network(pixel_values - self.offset)))


def adopted_logits(archive):
    return write_release(archive.parent, MANIFEST, archive).decide(PIXELS)["logits"].to_pylist()


def own_logits(model):
    network = copy.deepcopy(model.network).float().cpu().eval()
    return network(torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255 - 0.25).detach()


def rewritten(archive, change):
    with zipfile.ZipFile(archive) as old:
        records = change({name: old.read(name) for name in old.namelist()})
    with zipfile.ZipFile(archive, "w") as new:
        for name, content in records.items():
            new.writestr(name, content)
    return archive


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_a_half_precision_model_in_training_is_exported_and_left_as_it_was(tmp_path, device):
    model = AsUsersHaveIt().to(device, torch.float16).train()
    model.offset = model.offset.to(device)
    model.network[1].eval()  # a frozen batch norm
    state, modes, seed = copy.deepcopy(model.state_dict()), [part.training for part in model.modules()], torch.seed()
    with torch.inference_mode():
        reviewdesk.export(nn.DataParallel(model, [0]) if device == "cuda" else model, tmp_path / "m.pt2", shape=SHAPE)

    assert torch.initial_seed() == seed
    assert [part.training for part in model.modules()] == modes
    assert all(parameter.requires_grad for parameter in model.parameters())
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)  # also their types and devices
    assert signature.batch_size(load_program(tmp_path / "m.pt2", "m"), 1) == 1
    np.testing.assert_allclose(adopted_logits(tmp_path / "m.pt2"), own_logits(model), atol=1e-4)


def test_a_model_that_declares_nothing_takes_the_size_in_the_settings(tmp_path, capsys):
    model = AsUsersHaveIt(lambda logits: (logits, logits[None]))
    assert reviewdesk.export(nn.DataParallel(model), str(tmp_path / "m.pt2")) == {}
    assert "declares no preprocessing" in capsys.readouterr().out
    np.testing.assert_allclose(adopted_logits(tmp_path / "m.pt2"), own_logits(model.cpu()), atol=1e-4)


def test_a_model_that_squeezes_a_batch_of_one_still_decides_one_image(tmp_path):
    model = AsUsersHaveIt(torch.squeeze)
    reviewdesk.export(model, tmp_path / "m.pt2", shape=SHAPE)
    logits = write_release(tmp_path, MANIFEST, tmp_path / "m.pt2").decide(PIXELS[:1])["logits"].to_pylist()
    np.testing.assert_allclose(logits, own_logits(model)[:1], atol=1e-4)


def test_declared_settings_and_classes_are_printed_as_toml(tmp_path, capsys):
    model = Brightness()
    model.config = SimpleNamespace(id2label={1: 'a "b"', 0: "é", 2: "c"})
    declared = {"interpolation": "bicubic", "mean": (0.1, 0.2, 0.3), "std": (0.5,)}
    model.pretrained_cfg = declared | {"input_size": SHAPE, "crop_pct": 0.95}
    returned = reviewdesk.export(model, tmp_path / "m.pt2")
    expected = INPUT | json.loads(json.dumps(declared)) | {"resize": "crop", "crop_fraction": 0.95}
    assert tomllib.loads(capsys.readouterr().out) == {"classes": ["é", 'a "b"', "c"], "model": expected}
    assert returned == expected


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (convolutional().state_dict(), {}, "must be a torch module, not OrderedDict"),
        (Brightness(), {"shape": (24, 16, 3)}, r"Give \(channels, height, width\)"),
        (Brightness(), {"processor": "resnet"}, "processor must be"),
        (convolutional().to("meta"), {}, "meta device"),
        (nn.Sequential(nn.Flatten(), nn.Linear(99, 3)), {}, "Pass the shape"),
        (AsUsersHaveIt(lambda logits: (logits, logits + 1)), {}, "must return logits"),
        (AsUsersHaveIt(lambda logits: logits if logits.sum() > 0 else -logits), {"shape": SHAPE}, "cannot trace"),
        (AsUsersHaveIt(lambda logits: logits + torch.rand_like(logits)), {"shape": SHAPE}, "random even in eval"),
    ],
)
def test_what_cannot_be_exported_says_why_and_keeps_the_old_file(tmp_path, model, options, message):
    (tmp_path / "m.pt2").write_text("old")
    with pytest.raises(UsageError, match=message):
        reviewdesk.export(model, tmp_path / "m.pt2", **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "records",
    [
        ["version", "serialized_exported_program.json", "serialized_state_dict.pt", "serialized_constants.pt"],
        ["m/archive_format", "m/models/model.json", "m/data/weights/model.pt", "m/data/constants/model.pt"],
    ],
    ids=["2.7", "2.8"],
)
def test_an_archive_of_an_old_torch_says_to_export_with_a_newer_one(tmp_path, records):
    torch.save({}, pickled := io.BytesIO())
    with zipfile.ZipFile(tmp_path / "m.pt2", "w") as archive:
        for record in records:
            archive.writestr(record, pickled.getvalue() if record.endswith(".pt") else "{}")
    with pytest.raises(UsageError, match=r"Export it again with torch 2\.9 or later"):
        adopted_logits(tmp_path / "m.pt2")


def test_a_transformers_output_in_an_archive_from_plain_torch_is_read_without_transformers(tmp_path):
    def as_transformers(records):
        output = rb"\"type\": \"%s\", \"context\": \"[\\\"logits"
        [graph] = [name for name, content in records.items() if output % b"builtins.dict" in content]
        return records | {graph: records[graph].replace(output % b"builtins.dict", output % b"transformers.Output")}

    model = AsUsersHaveIt(lambda logits: {"logits": logits}).eval()
    archive = rewritten(export(tmp_path / "m.pt2", model, SHAPE), as_transformers)
    np.testing.assert_allclose(adopted_logits(archive), own_logits(model), atol=1e-4)


def test_an_archive_that_names_a_gpu_is_refused(tmp_path):
    def on_gpu(records):
        return {name: text.replace(b'"type": "cpu"', b'"type": "cuda"') for name, text in records.items()}

    with pytest.raises(UsageError, match="exported on the device cuda"):
        adopted_logits(rewritten(export(tmp_path / "m.pt2", shape=SHAPE), on_gpu))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_an_archive_from_a_gpu_is_refused_even_on_that_gpu(tmp_path):
    program = torch.export.export(convolutional(3).cuda(), (torch.zeros(2, *SHAPE, device="cuda"),))
    torch.export.save(program, tmp_path / "m.pt2")
    with pytest.raises(UsageError, match="exported on the device cuda"):
        adopted_logits(tmp_path / "m.pt2")
