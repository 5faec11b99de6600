"""Load a `torch.export` archive, after checking that it holds only tensors and a plain graph.

`torch.export.load` unpickles objects and loads compiled libraries, and evaluates strings in the graph. A classifier
needs none of that, so an archive that would use it is refused. This is a guard, not a sandbox.
"""

import io
import json
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch.export import ExportedProgram
from torch.export.pt2_archive import PT2ArchiveReader
from torch.utils import _pytree as pytree

from reviewdesk.errors import UsageError
from reviewdesk.scoring.graph_text import unsafe_text

HOW_TO_EXPORT = 'Write it with reviewdesk.export(model, "model.pt2").'

_ALLOWED_RECORDS = re.compile(
    r"archive_format|archive_version|byteorder|\.data/\w+|extra/.+|models/model\.json|data/sample_inputs/model\.pt"
    r"|data/weights/(weight_\d+|model_weights_config\.json)|data/constants/(tensor_\d+|model_constants_config\.json)"
)
_TRANSFORMERS_OUTPUT = re.compile(rb'\\"type\\": \\"(transformers\.[\w.]+)')
_DEVICE = re.compile(rb'"(?:as_)?device": ?\{"type": ?"(\w+)"')


def load_program(path: Path, name: str) -> ExportedProgram:
    """The exported program in `path`. `name` is used in error messages."""
    content = path.read_bytes()
    if _is_old(content):
        raise UsageError(
            f"{name} was exported by torch 2.8 or earlier, whose archives hold pickles and are not loaded. "
            f"Export it again with torch 2.9 or later. {HOW_TO_EXPORT}"
        )
    with quiet():
        try:
            archive = PT2ArchiveReader(io.BytesIO(content))
        except (RuntimeError, AssertionError):
            raise UsageError(f"{name} is not a torch.export archive. {HOW_TO_EXPORT}") from None
        try:
            if (record := next(_unsafe_records(archive), None)) is None:
                _register_outputs(archive.read_bytes("models/model.json"))
                return torch.export.load(io.BytesIO(content))
        except MemoryError:
            raise
        except Exception as error:  # torch raises many types here
            raise UsageError(
                f"{name} cannot be read by torch {torch.__version__}: it is damaged, or was exported on a GPU, "
                f"by a newer torch or with custom operators or output classes. {HOW_TO_EXPORT}"
            ) from error
    raise UsageError(f"{name} was not loaded: {record} in it is not plain tensors, and could run code. {HOW_TO_EXPORT}")


def check_portable(path: Path, name: str) -> None:
    """Refuse an archive that names a device, even if this machine has it: a release must load on every machine."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # `load_program` says what else is wrong
        texts = (archive.read(record) for record in archive.namelist() if record.endswith(".json"))
        for device in (found[1].decode() for text in texts for found in _DEVICE.finditer(text)):
            if device != "cpu":
                raise UsageError(
                    f"{name} was exported on the device {device}, so a machine without one could not load it. "
                    f"{HOW_TO_EXPORT} That archive runs on a CPU and on a GPU."
                )


def _register_outputs(graph: bytes) -> None:
    """torch loads an archive only if it knows the class of its output. A dict stands in for those of transformers."""
    names = {found.decode() for found in _TRANSFORMERS_OUTPUT.findall(graph)}
    for name in names - pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE.keys():
        pytree.register_pytree_node(
            type("Output", (dict,), {}),
            lambda output: (list(output.values()), list(output)),
            lambda values, keys: dict(zip(keys, values, strict=True)),
            serialized_type_name=name,
        )


def _is_old(content: bytes) -> bool:
    """Up to 2.7 the graph is at the top of the archive. 2.8 has today's folders, and one pickle for all weights."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        records = {record.rpartition("/")[2] for record in archive.namelist()}
        is_2_8 = {"model.json", "model.pt"} <= records and "model_weights_config.json" not in records
        return is_2_8 or "serialized_exported_program.json" in records
    return False


def _unsafe_records(archive: PT2ArchiveReader) -> Iterator[str]:
    yield from (record for record in archive.get_file_names() if not _ALLOWED_RECORDS.fullmatch(record))
    for kind in ("weights", "constants"):
        for payload in json.loads(archive.read_bytes(f"data/{kind}/model_{kind}_config.json"))["config"].values():
            if payload["use_pickle"] or not re.fullmatch(r"(weight|tensor)_\d+", payload["path_name"]):
                yield f"data/{kind}/{payload['path_name']}"
    for text in unsafe_text(json.loads(archive.read_bytes("models/model.json"))):
        yield f"{text[:80]!r} of models/model.json"
    # torch falls back to a full unpickling of the sample inputs when the restricted one fails.
    if samples := archive.read_bytes("data/sample_inputs/model.pt"):
        try:
            torch.load(io.BytesIO(samples), weights_only=True, map_location="cpu")
        except Exception:
            yield "data/sample_inputs/model.pt"


@contextmanager
def quiet() -> Iterator[None]:
    """Suppress torch's warnings and logs, which are meant for its developers."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
