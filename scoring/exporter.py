"""Write a torch module as an archive that `release adopt` takes. The module is copied, and so left as it was."""

import copy
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import Dim, ExportedProgram

from reviewdesk.errors import UsageError, first_line
from reviewdesk.files import replacing
from reviewdesk.scoring.archive import check_portable, load_program, quiet
from reviewdesk.scoring.declared_settings import as_settings, as_toml, declared_classes, declared_preprocessing
from reviewdesk.scoring.signature import input_shape

Shape = tuple[int, int, int]  # channels, height and width

USUAL_SHAPES = [(3, 224, 224), (1, 224, 224), (1, 256, 160), (3, 256, 160)]
TOLERANCE = 1e-4  # as a share of the largest logit


def export(
    model: nn.Module, path: str | os.PathLike[str], processor: Any = None, *, shape: Shape | None = None
) -> dict[str, Any]:
    """Write `model` to `path` for `reviewdesk release adopt --model`, and print and return its `[model]` settings.

    The model may be in any mode, on any device and of any float type. `processor` is what prepares its images for
    evaluation: a transformers image processor, torchvision weights, or a `Compose` of transforms. A timm model needs
    none. `shape` is (channels, height, width). If nothing gives it, the archive takes every size that the model does.
    """
    if not isinstance(model, nn.Module):
        raise UsageError(
            f"The model must be a torch module, not {type(model).__name__}. Build it and load its weights."
        )
    if shape is not None and not (len(shape) == 3 and shape[0] in (1, 3) and min(shape) > 0):
        raise UsageError(f"shape is {shape}. Give (channels, height, width), with 1 or 3 channels.")
    model = _unwrapped(model)
    declared, note = declared_preprocessing(model, processor)
    settings = as_settings(declared) if declared else {}
    if shape is not None:
        settings |= dict(zip(("channels", "height", "width"), shape, strict=True))
    elif declared:
        shape = declared.model_shape
    count = write_archive(model, Path(path).expanduser(), shape)
    lines = [f"# Wrote {path}, a model of {count} classes."]
    if classes := declared_classes(model, count):
        lines += [*as_toml({"classes": classes}), ""]
    if settings:
        lines += ["[model]", *as_toml(settings)]
    print(*lines, f"# {note}", sep="\n")
    return settings


def write_archive(model: nn.Module, path: Path, shape: Shape | None) -> int:
    """Write the archive only if it loads and gives the model's own logits. Returns the number of classes."""
    with quiet(), torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.no_grad():
        torch.manual_seed(0)
        network = _LogitsOnly(_plain_copy(model)).eval()
        example = _example(network, [shape] if shape else USUAL_SHAPES)
        program = _trace(network, example, free_size=shape is None)
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)  # the user's source code and its paths
        with replacing(path) as draft:
            with draft.open("wb") as file:
                torch.export.save(program, file)
            check_portable(draft, "The model")
            _check_logits(load_program(draft, "The model's archive"), network, example)
        return network(example).shape[1]


class _LogitsOnly(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        output = self.model(batch)
        output = output.get("logits", list(output.values())) if isinstance(output, Mapping) else output
        output = getattr(output, "logits", output)
        values = output if isinstance(output, tuple | list) else [output]
        matrices = [value for value in values if isinstance(value, torch.Tensor) and value.ndim == 2]
        if len(matrices) != 1:
            raise UsageError(
                "The model must return logits (N, classes): alone, as `logits`, or as the only matrix in a tuple or "
                "dict. Give it a classification head, or wrap it in a module that returns only those."
            )
        return matrices[0].float()


def _unwrapped(model: nn.Module) -> nn.Module:
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model.get_submodule("_orig_mod")) if hasattr(model, "_orig_mod") else model  # of torch.compile


def _plain_copy(model: nn.Module) -> nn.Module:
    """A copy in float32 on the CPU. Its tensors are copied straight there, so it needs no memory on a GPU."""
    attributes = (value for module in model.modules() for value in vars(module).values())
    copies: dict[int, Any] = {}
    for tensor in chain(model.parameters(), model.buffers(), filter(torch.is_tensor, attributes)):
        if tensor.is_meta:
            raise UsageError("The model has weights on the meta device. Load them all, without offloading.")
        dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
        plain = tensor.detach().to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)
        copies[id(tensor)] = nn.Parameter(plain, requires_grad=False) if isinstance(tensor, nn.Parameter) else plain
    return copy.deepcopy(model, copies)


def _example(network: nn.Module, shapes: list[Shape]) -> torch.Tensor:
    """A batch of the first of `shapes` that the network takes."""
    errors = []
    for shape in shapes:
        try:
            network(example := torch.zeros(2, *shape))
        except UsageError:
            raise
        except Exception as error:  # from the user's own code
            errors.append(error)
        else:
            return example
    raise UsageError(
        f"The model fails on a float32 batch of {shapes[0]} on the CPU ({first_line(errors[0])}). "
        "Pass the shape=(channels, height, width) that it takes. It must take one batch, and name no device or type."
    ) from errors[0]


def _trace(network: nn.Module, example: torch.Tensor, free_size: bool) -> ExportedProgram:
    """For any batch size if the network allows it, and otherwise for those that torch finds, which start at 2."""
    sides = {2: Dim.AUTO, 3: Dim.AUTO} if free_size else {}
    with suppress(Exception):
        network(example[:1])  # a bare `squeeze` would drop this batch's dimension
        return torch.export.export(network, (example,), dynamic_shapes=({0: Dim("batch")} | sides,))
    try:
        return torch.export.export(network, (example,), dynamic_shapes=({0: Dim.AUTO} | sides,))
    except Exception as error:  # torch raises many types here
        raise UsageError(
            f"torch.export cannot trace the model ({first_line(error)}). It must be an eager module, not "
            "TorchScript, whose forward pass does not branch on the values of its tensors."
        ) from error


def _check_logits(program: ExportedProgram, network: nn.Module, example: torch.Tensor) -> None:
    """On another batch than the example, and of odd sizes where they are free, since tracing fixes every branch."""
    sizes = zip(input_shape(program), example.shape, strict=True)
    batch = torch.randn([size if isinstance(size, int) else traced + 1 for size, traced in sizes])
    try:
        expected = network(batch.clone())
    except Exception:  # the model itself does not take these sizes
        expected = network((batch := torch.randn_like(example)).clone())
    found = program.module(check_guards=False)(batch)
    if not torch.allclose(found, expected, rtol=0, atol=TOLERANCE * max(1, expected.abs().max().item())):
        raise UsageError(
            "The exported model does not give the model's own logits. Either it is random even in evaluation mode, or "
            "its logits are not finite, or it depends on its input's size: then pass shape=(channels, height, width)."
        )
