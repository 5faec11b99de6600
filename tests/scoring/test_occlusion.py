import itertools

import numpy as np
import pytest
import torch
from models import DYNAMIC, convolutional, export
from torch import nn

from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.model import load_model
from reviewdesk.scoring.occlusion import NOTHING, Probes, heat_map, make_baseline, occlude, patches
from reviewdesk.scoring.randomising import randomised, redraw

HEIGHT, WIDTH = 30, 21
COLOUR = Preprocessing(HEIGHT, WIDTH, 3, mean=[0.4, 0.5, 0.6], std=[0.2, 0.3, 0.4], resize="stretch")
PIXELS = np.random.default_rng(0).integers(0, 256, COLOUR.shape, np.uint8)


def loaded(path, module, batch=DYNAMIC):
    return load_model(export(path, module, (3, HEIGHT, WIDTH), batch), COLOUR, 3)


@pytest.mark.parametrize("batch", [DYNAMIC, 1])
def test_the_maps_agree_with_captum(tmp_path, batch):
    captum = pytest.importorskip("captum.attr")
    model, network = loaded(tmp_path / "model.pt2", convolutional(3), batch), convolutional(3)
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (COLOUR.mean, COLOUR.std))
    for name, (patch, stride) in itertools.product(("paper", "blur"), ((8, 3), (7, 7), (21, 4))):
        baseline, boxes = make_baseline(name, PIXELS, (0, 0, WIDTH, HEIGHT), 2), patches(HEIGHT, WIDTH, patch, stride)
        [logits] = occlude(model, [Probes(PIXELS, baseline, [NOTHING, *boxes])])
        image, hidden = ((torch.tensor(each).permute(2, 0, 1)[None] / 255 - mean) / std for each in (PIXELS, baseline))
        expected = captum.Occlusion(network).attribute(image, (3, patch, patch), (3, stride, stride), hidden, target=1)[
            0, 0
        ]
        assert expected.abs().max() > 1e-3
        np.testing.assert_allclose(heat_map(logits[0, 1] - logits[1:, 1], boxes, HEIGHT, WIDTH), expected, atol=1e-6)


def test_the_paper_baseline_is_neither_table_nor_glare_nor_padding():
    pixels = np.full((20, 20, 3), 255, np.uint8)
    pixels[5:15], pixels[5:15, 6:14], pixels[9, 9] = (40, 40, 40), (220, 210, 180), 255
    baseline = make_baseline("paper", pixels, (0, 5, 20, 15), 0)
    assert (baseline[5:15] == (220, 210, 180)).all()
    assert (baseline[:5] == 255).all()


def test_weights_are_randomised_wherever_the_model_keeps_them(tmp_path):
    class Scattered(nn.Module):
        """Each logit rests on one kind of tensor."""

        def __init__(self):
            super().__init__()
            self.parameter = nn.Parameter(torch.tensor([1.0, 2, 3]))
            self.unsaved = nn.Buffer(torch.tensor([1.0, -2, 3]), persistent=False)
            self.constant = torch.tensor([-1.0, 2, 3])

        def forward(self, batch):
            return batch[:, :, 0, 0] @ torch.stack([self.parameter, self.unsaved, self.constant], dim=1)

    model = loaded(path := tmp_path / "model.pt2", Scattered())
    trained = model.logits(batch := model.noise(0))
    first, second = (copy.logits(batch) for copy in itertools.islice(randomised(path, model, 0), 2))
    assert (abs(first - trained).max(axis=0) > 0.1).all()
    assert (abs(first - second).max(axis=0) > 0.1).all()
    np.testing.assert_array_equal(next(randomised(path, model, 0)).logits(batch), first)
    np.testing.assert_array_equal(model.logits(batch), trained)


def test_every_tensor_of_a_network_changes_and_it_still_gives_numbers():
    network, generator = convolutional(3), torch.Generator().manual_seed(0)
    trained = {name: tensor for name, tensor in network.state_dict(keep_vars=True).items() if tensor.ndim}
    drawn = {name: redraw(tensor, generator) for name, tensor in trained.items()}
    assert all((drawn[name] != trained[name]).all() for name in trained)
    assert torch.func.functional_call(network, drawn, torch.rand(2, 3, HEIGHT, WIDTH)).isfinite().all()


def test_the_variances_of_a_layer_with_a_dead_channel_stay_positive():
    assert (redraw(torch.arange(100.0), torch.Generator().manual_seed(0)) > 0).all()


def test_quantised_weights_are_shuffled_and_masks_and_indices_are_kept():
    generator, counting = torch.Generator().manual_seed(0), torch.arange(100)
    shuffled = redraw(counting.to(torch.int8), generator).tolist()
    assert shuffled != sorted(shuffled) == counting.tolist()
    assert redraw(counting, generator).equal(counting)
    assert redraw(torch.tensor([0, -torch.inf]), generator).tolist() == [0, -torch.inf]
