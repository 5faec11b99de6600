"""What decoding alone costs: `python scoring_decode_only.py RECEIPTS.csv [WIDTH HEIGHT]`.

Without a size it reads every pixel in the cheapest way, at 1/8 scale and in grey. With one it makes a model's input.
"""

import csv
import sys
from multiprocessing import Pool
from pathlib import Path

from PIL import Image

from reviewdesk.scoring.cores import usable_cores

SIZE = tuple(map(int, sys.argv[2:]))


def decode(path: str) -> None:
    with Image.open(path) as image:
        image.draft("L", SIZE or (1, 1))
        image.load()
        if SIZE:
            image.resize(SIZE, Image.Resampling.BILINEAR)


if __name__ == "__main__":
    with Path(sys.argv[1]).open(newline="") as file, Pool(usable_cores()) as pool:
        pool.map(decode, [row["image"] for row in csv.DictReader(file)], chunksize=8)
