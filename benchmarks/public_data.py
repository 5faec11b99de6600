"""Real model outputs and real people's answers, from the folder REVIEWDESK_SHARED (default ../shared)."""

import sys

import numpy as np
import pyarrow.parquet as pq
from processes import SHARED

FILES = {"VGG": "cifar10_vgg16", "Wide ResNet": "cifar10_wideresnet16_4", "IMDB": "imdb_binary"}


def read_scores(model):
    """Each case's probabilities, and its true class."""
    table = pq.read_table(_find(f"scores/{FILES[model]}.parquet"))
    return np.column_stack(table.drop_columns("label").columns).astype(float), table["label"].to_numpy()


def read_answers():
    """CIFAR-10H: for each CIFAR-10 test image, how many people chose each class."""
    return np.load(_find("reviews/cifar10h/cifar10h-counts.npy"))


def _find(name):
    if not (path := SHARED / "data" / name).exists():
        sys.exit(f"{path} does not exist. Set REVIEWDESK_SHARED to the folder of public data.")
    return path
