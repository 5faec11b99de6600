"""GPUs. What needs one is skipped without it; the rest stands the processor in for one."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from models import convolutional, export
from PIL import Image
from torch import nn

from reviewdesk.errors import DeviceError, OutOfMemoryError
from reviewdesk.scoring import model as model_module
from reviewdesk.scoring.archive import load_program
from reviewdesk.scoring.decoders import decoding
from reviewdesk.scoring.engine import score, score_decoded
from reviewdesk.scoring.hardware import require_gpu
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.model import Model, load_copies, load_model
from reviewdesk.scoring.occlusion import Probes, occlude, patches
from reviewdesk.scoring.randomising import randomised

COLOUR = Preprocessing(height=24, width=16, channels=3, mean=[0.5], std=[0.5], resize="stretch")
needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module")
def pixels():
    return np.random.default_rng(0).integers(0, 256, (150, 24, 16, 3), np.uint8)


@pytest.fixture(scope="module")
def images(tmp_path_factory, pixels):
    folder = tmp_path_factory.mktemp("images")
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(folder / f"{number:03}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def expected(pixels):
    return convolutional(3)(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).detach().numpy()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2", convolutional(3), (3, 24, 16))


def with_room_for(rows, archive, error=torch.OutOfMemoryError):
    """A model on the processor, which fails as a GPU would on a batch of more than `rows`, and the batches it took."""
    model, taken = Model(load_program(archive, "m"), COLOUR, 3, "cpu"), []

    def enter(_, inputs):
        if len(inputs[0]) > rows:
            raise error
        taken.append(len(inputs[0]))

    model._network.register_forward_pre_hook(enter)
    return model, taken


def occluded(model, pixels):
    return np.concatenate(list(occlude(model, [Probes(pixels[0], pixels[1], patches(24, 16, 2, 2))])))


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_the_batch_backs_off_when_memory_runs_out(archive, images, expected, error):
    model, taken = with_room_for(3, archive, error)
    np.testing.assert_allclose(score(model, images)[0], expected, atol=1e-4)
    assert set(taken) == {2}


def test_no_memory_for_the_smallest_batch_fails_the_scoring_with_the_way_out(archive, images):
    with pytest.raises(OutOfMemoryError, match="CUDA_VISIBLE_DEVICES"):
        score(with_room_for(0, archive)[0], images)


def test_a_batch_that_is_halved_during_an_occlusion_test_changes_no_map(archive, pixels):
    roomy, tight = (with_room_for(rows, archive)[0] for rows in (8, 3))
    np.testing.assert_allclose(occluded(tight, pixels), occluded(roomy, pixels), atol=1e-5)
    assert tight.batch_size == 2


@pytest.mark.parametrize(
    ("fault", "way_out"),
    [
        ("CUDA error: no kernel image is available for execution on the device", "not built for this GPU"),
        ("CUDA error: uncorrectable ECC error encountered\nCompile with `TORCH_USE_CUDA_DSA`", "nvidia-smi"),
    ],
)
def test_a_fault_of_the_device_is_not_blamed_on_the_model(archive, monkeypatch, fault, way_out):
    def fail(*_):
        raise RuntimeError(fault)

    monkeypatch.setattr(Model, "normalise", fail)
    with pytest.raises(DeviceError, match=way_out):
        load_model(archive, COLOUR, 3)


def test_a_full_device_is_left_out_unless_all_are_full(archive, monkeypatch):
    def unless_full(program, preprocessing, classes, device):
        if device in full:
            raise OutOfMemoryError(device)
        return device

    monkeypatch.setattr(model_module, "usable_devices", lambda: ["first", "second", "third"])
    monkeypatch.setattr(model_module, "Model", unless_full)
    full = {"first", "third"}
    assert load_copies(archive, COLOUR, 3) == ["second"]
    full.add("second")
    with pytest.raises(OutOfMemoryError):
        load_copies(archive, COLOUR, 3)


def test_a_required_gpu_that_torch_cannot_use_is_explained(monkeypatch):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update it.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", init)
    with pytest.raises(DeviceError, match=r"driver on your system is too old \(found version 12040\)"):
        require_gpu()


def test_float32_is_exact_whatever_the_calling_program_has_set(tmp_path):
    """TF32 and bfloat16 keep 10 and 7 bits, which errs here by over 1e-4 of a logit."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 64, 3), nn.Conv2d(64, 64, 3, 4), nn.Flatten(), nn.Linear(960, 256))
    network = network.append(nn.Linear(256, 3)).eval()
    archive = export(tmp_path / "m.pt2", network, (3, 24, 16))
    torch.set_float32_matmul_precision("medium")
    try:
        model = load_model(archive, COLOUR, 3)
        with torch.autocast(model.device.type):
            found = model.logits(model.noise(0))
        assert torch.get_float32_matmul_precision() == "medium"
        assert torch.backends.cudnn.allow_tf32
    finally:
        torch.set_float32_matmul_precision("highest")
    true = network.double()(model.noise(0).permute(0, 3, 1, 2).double() / 127.5 - 1).detach().numpy()
    np.testing.assert_allclose(found, true, rtol=0, atol=1e-5 * np.abs(true).max())


def test_several_devices_share_the_batches(archive, images, expected):
    (first, some), (second, others) = with_room_for(8, archive), with_room_for(8, archive)
    with decoding(images, COLOUR, False) as decoded:
        np.testing.assert_allclose(score_decoded([first, second], decoded)[0], expected, atol=1e-4)
    assert (len(some), len(others)) == (10, 9)


@needs_a_gpu
def test_every_gpu_gives_the_logits_of_the_processor(archive, images, expected):
    copies = load_copies(archive, COLOUR, 3)
    assert [model.device.index for model in copies] == list(range(torch.cuda.device_count()))
    for model in copies:
        assert model.buffer().is_pinned()
        assert model.normalise(model.buffer()).device == model.device
        np.testing.assert_allclose(score(model, images)[0], expected, atol=1e-4)
        np.testing.assert_allclose(score(model.at("float16"), images)[0], expected, atol=0.02)


@needs_a_gpu
def test_the_batch_backs_off_on_a_gpu_that_is_nearly_full(tmp_path, images):
    greedy = nn.Sequential(nn.Upsample((1024, 1024)), nn.AdaptiveAvgPool2d((24, 16)), convolutional(3))  # 12 MB a row
    model = load_model(export(tmp_path / "m.pt2", greedy, (3, 24, 16)), COLOUR, 3)
    roomy = score(model, images)[0]
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    try:
        np.testing.assert_allclose(score(model, images)[0], roomy, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.batch_size < 64


@needs_a_gpu
def test_attention_that_was_exported_on_the_processor_runs_on_a_gpu(tmp_path, pixels):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 4, 4, 4), nn.Flatten(2), nn.TransformerEncoderLayer(24, 2, 8, batch_first=True)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(96, 3)).eval()
    model = load_model(export(tmp_path / "m.pt2", network, (3, 24, 16)), COLOUR, 3)
    true = network(torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).detach().numpy()
    np.testing.assert_allclose(model.logits(torch.from_numpy(pixels)), true, atol=1e-4)
    assert model.operations() > 0


@needs_a_gpu
def test_an_occlusion_test_on_a_gpu_is_that_of_the_processor(archive, pixels):
    models = [Model(load_program(archive, "m"), COLOUR, 3, device) for device in ("cpu", "cuda:0")]
    np.testing.assert_allclose(*(occluded(model, pixels) for model in models), atol=1e-4)
    for copies, _ in zip(zip(*(randomised(archive, model, 0) for model in models), strict=False), "ab", strict=False):
        np.testing.assert_allclose(*(occluded(model, pixels) for model in copies), atol=1e-3)


@contextmanager
def leaving_free(megabytes):
    """Fill the GPU, as another program that shares it would."""
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - megabytes * 2**20, dtype=torch.uint8, device="cuda")
    try:
        yield
    finally:
        del ballast
        torch.cuda.empty_cache()


@needs_a_gpu
@pytest.mark.parametrize("megabytes", [100, 600])  # too little for CUDA itself; too little for its libraries
def test_a_gpu_that_another_program_has_filled_is_named(archive, megabytes):
    program = f"""
import pathlib, sys
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.model import load_model
load_model(pathlib.Path(sys.argv[1]), {COLOUR}, 3)
"""
    with leaving_free(megabytes):
        result = subprocess.run([sys.executable, "-c", program, archive], capture_output=True, text=True, check=False)
    assert "OutOfMemoryError: cuda:0 has too little free memory" in result.stderr
