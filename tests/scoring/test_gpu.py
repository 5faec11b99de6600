"""GPUs. What needs one is skipped without it; the rest stands the processor in for one."""

import numpy as np
import pytest
import torch
from models import convolutional, export
from PIL import Image
from torch import nn

from reviewdesk.scoring.archive import load_program
from reviewdesk.scoring.decoders import decoding
from reviewdesk.scoring.engine import score, score_decoded
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.model import Model, load_copies, load_model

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


def with_room_for(rows, archive):
    """A model on the processor, which fails as a GPU would on a batch of more than `rows`, and the batches it took."""
    model, taken = Model(load_program(archive, "m"), COLOUR, 3, "cpu"), []

    def enter(_, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError
        taken.append(len(inputs[0]))

    model._network.register_forward_pre_hook(enter)
    return model, taken


def test_the_batch_backs_off_when_memory_runs_out(archive, images, expected):
    model, taken = with_room_for(3, archive)
    np.testing.assert_allclose(score(model, images)[0], expected, atol=1e-4)
    assert set(taken) == {2}


def test_no_memory_for_the_smallest_batch_fails_the_scoring_with_the_way_out(archive, images):
    with pytest.raises(MemoryError, match="CUDA_VISIBLE_DEVICES"):
        score(with_room_for(0, archive)[0], images)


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
