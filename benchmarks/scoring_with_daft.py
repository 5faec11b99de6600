"""Image files to logits with Daft: `python scoring_with_daft.py RECEIPTS.csv LOGITS.npy`."""

import sys

import daft
import numpy as np
import torch
from daft import functions
from resnet import MEAN, SIZE, STD, resnet18


@daft.cls
class Classifier:
    def __init__(self) -> None:
        self.model, self.mean, self.std = resnet18(), torch.tensor(MEAN), torch.tensor(STD)

    @daft.method.batch(return_dtype=daft.DataType.list(daft.DataType.float32()), batch_size=32)
    def logits(self, images: daft.Series) -> list[list[float]]:
        pixels = torch.from_numpy(np.stack(images.to_pylist()))
        with torch.inference_mode():
            return self.model(((pixels / 255 - self.mean) / self.std).permute(0, 3, 1, 2).contiguous()).tolist()


def main(receipts: str, output: str) -> None:
    images = functions.decode_image(functions.download(daft.col("image")), mode="RGB")
    logits = Classifier().logits(functions.resize(images, SIZE, SIZE))
    frame = daft.read_csv(receipts).select("case_id", logits.alias("logits")).sort("case_id")
    np.save(output, frame.to_pydict()["logits"])


if __name__ == "__main__":
    main(*sys.argv[1:])
