import subprocess
import sys
import time
from pathlib import Path

import pytest
from fragile_images import CRASHES, CRASHES_ONCE, EXITS, HANGS, IS_KILLED, Fragile
from PIL import Image

from reviewdesk.errors import ReviewdeskError
from reviewdesk.scoring import decoders


@pytest.fixture
def shades(tmp_path, monkeypatch):
    """The shade or the fallback of each of some images, whose widths are given and whose shades are their places."""
    monkeypatch.chdir(tmp_path)

    def decode(*widths):
        for shade, width in enumerate(widths):
            Image.new("L", (width, 5), shade).save(f"{shade}.png")
        paths = [f"{shade}.png" for shade in range(len(widths))]
        with decoders.decoding(paths, Fragile(4, 4, 1, [0], [1], "stretch", tmp_path / "mark"), False) as images:
            return [image if isinstance(image, str) else image.pixels.max() for image in images]

    return decode


@pytest.mark.parametrize("fault", [CRASHES, EXITS])
def test_an_image_that_crashes_the_decoder_costs_only_its_own_case(shades, fault, caplog, monkeypatch):
    monkeypatch.setattr(decoders.log, "handlers", [caplog.handler])
    assert shades(5, 5, fault, *[5] * 30) == [0, 1, "unreadable_image", *range(3, 33)]
    assert "2.png crashed the decoder" in caplog.text


def test_an_image_that_hangs_the_decoder_costs_only_its_own_case(shades, monkeypatch):
    monkeypatch.setattr(decoders, "TIMEOUT_SECONDS", 0.7)
    assert shades(5, HANGS, 5, 5) == [0, "unreadable_image", 2, 3]


def test_one_crash_is_not_held_against_an_image(shades):
    assert shades(5, CRASHES_ONCE) == [0, 1]


def test_a_decoder_that_is_killed_from_outside_fails_the_scoring_and_blames_no_image(shades):
    with pytest.raises(MemoryError, match=r"1\.png was killed"):
        shades(5, IS_KILLED)
    assert shades(5, 5) == [0, 1]


def test_slow_storage_is_not_taken_for_a_hang(shades, monkeypatch):
    read = Path.read_bytes
    monkeypatch.setattr(decoders, "TIMEOUT_SECONDS", 0.7)
    monkeypatch.setattr(Path, "read_bytes", lambda path: time.sleep(0.8) or read(path))
    assert shades(5, 5) == [0, 1]


def test_a_decoder_that_cannot_start_blames_no_image(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(1)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ReviewdeskError, match="decoders ended with status 1 as it started"):
        decoders.Decoder().decode("a.png", b"", None, False)


def test_no_decoder_outlives_a_killed_process():
    code = f"""
import os
from reviewdesk.scoring.decoders import decoding
from reviewdesk.scoring.images import Preprocessing
with decoding([{__file__!r}] * 8, Preprocessing(4, 4, 1, [0], [1], "pad"), False) as images:
    print(set(images), flush=True)
os.kill(os.getpid(), 9)
"""
    # The decoders share the standard error, so its pipe closes only when they have all gone.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (-9, "{'unreadable_image'}\n", "")
