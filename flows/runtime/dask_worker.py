"""What a Dask worker does: keep the release that it was sent, and score its share of the images."""

import shutil
import tempfile
import threading
from pathlib import Path

import pyarrow as pa
from distributed import Worker, WorkerPlugin, get_worker

from reviewdesk.scoring.images import BadImage, ImagePath, read_image
from reviewdesk.scoring.manifest import MANIFEST_FILE
from reviewdesk.scoring.release import Release, load_release

_loading = threading.Lock()


class Delivery(WorkerPlugin):
    """Brings a release to every worker, also to one that joins or restarts later."""

    def __init__(self, release: Release) -> None:
        self.files = {name: (release.folder / name).read_bytes() for name in (MANIFEST_FILE, *release.manifest.files)}

    def setup(self, worker: Worker) -> None:
        folder = Path(tempfile.mkdtemp(prefix="release-", dir=worker.local_directory))
        while self.files:
            name, content = self.files.popitem()
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        self.release = load_release(folder)

    def teardown(self, worker: Worker) -> None:
        shutil.rmtree(self.release.folder, ignore_errors=True)


def score_part(delivery: str, paths: list[ImagePath]) -> pa.Table:
    """The images' `logits`, `fallback` and whether they are `unread`. The first part loads and verifies the model."""
    plugin = get_worker().plugins[delivery]
    assert isinstance(plugin, Delivery)
    with _loading:
        _ = plugin.release.model
    scores = plugin.release.predict(paths).select(["logits", "fallback"])
    fallbacks = zip(paths, scores["fallback"].to_pylist(), strict=True)
    unread = [why == "missing_image" or (why == "unreadable_image" and not can_read(path)) for path, why in fallbacks]
    return scores.append_column("unread", pa.array(unread, pa.bool_()))


def can_read(path: ImagePath) -> bool:
    """Whether this machine can get at the file's bytes, whatever they are."""
    try:
        read_image(path)
    except BadImage:
        return False
    return True
