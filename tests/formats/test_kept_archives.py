import json
import platform

import numpy as np
import PIL
import pytest
import torch
from keep_archive import FORMATS, PIXELS

from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release import load_release
from reviewdesk.scoring.release_writer import write_release

INPUT = {"height": 24, "width": 16, "channels": 3, "mean": [0], "std": [1], "resize": "stretch"}


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("torch-*.pt2")), ids=lambda path: path.stem)
def test_a_kept_archive_gives_its_logits_in_a_release_that_records_todays_versions(archive, tmp_path):
    manifest = Manifest(classes=["a", "b", "c"], threshold=0.9, preprocessing=INPUT)
    release = load_release(write_release(tmp_path, manifest, archive).folder)
    expected = json.loads(archive.with_suffix(".json").read_text())
    np.testing.assert_allclose(release.decide(PIXELS)["logits"].to_pylist(), expected, atol=1e-5)
    versions = {"python": platform.python_version(), "torch": torch.__version__, "pillow": PIL.__version__}
    assert versions.items() <= release.manifest.versions.items()
