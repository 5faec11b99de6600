"""Keep a small archive from the installed torch, with its logits: `python tests/support/keep_archive.py`.

torch does not promise that a later version loads an archive, and releases hold archives. Run this for each new torch.
"""

import json
from pathlib import Path

import numpy as np
import torch
from models import convolutional

import reviewdesk

FORMATS = Path(__file__).resolve().parents[1] / "formats"
PIXELS = (np.arange(3 * 24 * 16 * 3) ** 2 % 251).astype(np.uint8).reshape(3, 24, 16, 3)

if __name__ == "__main__":
    name, network = "torch-" + ".".join(torch.__version__.split(".")[:2]), convolutional(3)
    reviewdesk.export(network, FORMATS / f"{name}.pt2", shape=(3, 24, 16))
    logits = network(torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255)
    (FORMATS / f"{name}.json").write_text(json.dumps(logits.tolist()) + "\n")
