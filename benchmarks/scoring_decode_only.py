"""The least that reading every pixel costs, at 1/8 scale and in grey: `python scoring_decode_only.py RECEIPTS.csv`."""

import csv
import sys
from multiprocessing import Pool
from pathlib import Path

from PIL import Image

from reviewdesk.scoring.cores import usable_cores


def decode(path: str) -> None:
    with Image.open(path) as image:
        image.draft("L", (1, 1))
        image.load()


if __name__ == "__main__":
    with Path(sys.argv[1]).open(newline="") as file, Pool(usable_cores()) as pool:
        pool.map(decode, [row["image"] for row in csv.DictReader(file)], chunksize=8)
