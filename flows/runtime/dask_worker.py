"""The code that runs on a Dask worker: load the release, and score parts."""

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


class ReleasePlugin(WorkerPlugin):
    """Copies a release to every worker, including one that joins or restarts later."""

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


def score_part(plugin_name: str, paths: list[ImagePath], needs_gpu: bool) -> pa.Table:
    """The scores and measures, and `unread` if the file could not be opened. The first call loads the model."""
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, ReleasePlugin)
    with _loading:
        if needs_gpu:
            from reviewdesk.scoring.hardware import require_gpu  # the client, which imports this file, needs no torch

            require_gpu()
        _ = plugin.release.model
    scores = plugin.release.predict(paths).drop_columns(["predicted_class", "confidence"])
    fallbacks = zip(paths, scores["fallback"].to_pylist(), strict=True)
    unread = [why == "missing_image" or (why == "unreadable_image" and not can_read(path)) for path, why in fallbacks]
    return scores.append_column("unread", pa.array(unread, pa.bool_()))


def can_read(path: ImagePath) -> bool:
    """Whether this machine can read the file, even if it is not a valid image."""
    try:
        read_image(path)
    except BadImage:
        return False
    return True
