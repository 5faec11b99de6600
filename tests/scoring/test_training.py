import numpy as np
import pytest
import torch

from reviewdesk.scoring import training
from reviewdesk.scoring.exporter import write_archive
from reviewdesk.scoring.images import Preprocessing

GREY = Preprocessing(24, 20, 1, [0.5], [0.5], "stretch")


def stripes(count, preprocessing, seed):
    """Noisy stripes that run down (class 0) or across (class 1)."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    rows, columns, _ = np.indices(preprocessing.shape)
    lit = np.where(labels[:, None, None, None], rows, columns) // 2 % 2
    return (lit * 120 + rng.integers(0, 120, lit.shape)).astype(np.uint8), labels


def fit(preprocessing=GREY, steps=3, seed=0):
    return training.fit(*stripes(32, preprocessing, 0), 2, preprocessing, steps, seed, lambda: None)[0]


def test_the_exported_model_takes_normalised_batches_of_any_size(tmp_path):
    preprocessing = Preprocessing(21, 30, 3, [0.1, 0.5, 0.9], [0.05, 1, 4], "pad")
    write_archive(fit(preprocessing, steps=60), tmp_path / "model.pt2", preprocessing.model_shape)
    model = torch.export.load(tmp_path / "model.pt2").module()
    pixels, labels = stripes(70, preprocessing, 1)
    batch = torch.tensor((pixels / 255 - preprocessing.mean) / preprocessing.std).float().permute(0, 3, 1, 2)
    assert model(batch).argmax(dim=1).tolist() == labels.tolist()
    assert model(batch[:1]).shape == (1, 2)


def test_the_seed_alone_decides_the_weights():
    first = fit().head.weight
    torch.rand(3)
    assert torch.equal(first, fit().head.weight)
    assert not torch.equal(first, fit(seed=1).head.weight)


def test_training_leaves_the_callers_threads_and_random_numbers_alone():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    fit()
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 500), (301, 299)])
def test_any_input_size_trains(height, width):
    network = fit(Preprocessing(height, width, 1, [0.5], [0.5], "stretch"), steps=1)
    assert network(torch.zeros(1, 1, height, width)).isfinite().all()
