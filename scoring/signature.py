"""Check an exported program's input and output shapes against the settings."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.export import ExportedProgram

from reviewdesk.errors import UsageError
from reviewdesk.scoring.preprocessing import Preprocessing

_HINT = "Wrap the model so that it does, and export it again."


def input_shape(program: ExportedProgram) -> torch.Size:
    """Of a program that takes one tensor. A size that is free is not an `int`."""
    [example] = _example_values(program, program.graph_signature.user_inputs)
    return example.shape


def batch_size(program: ExportedProgram, wanted: int) -> int:
    """The smallest batch of at least `wanted` that the program takes, else its largest."""
    sizes = _allowed_sizes(program, input_shape(program)[0])
    return next((size for size in sizes if size >= max(wanted, 1)), sizes[-1])


def check_input(program: ExportedProgram, preprocessing: Preprocessing, name: str) -> None:
    inputs = _example_values(program, program.graph_signature.user_inputs)
    if [(getattr(value, "dtype", None), getattr(value, "ndim", None)) for value in inputs] != [(torch.float32, 4)]:
        raise UsageError(
            f"{name} takes {_describe(inputs)}, and must take one float32 batch (N, channels, height, width). " + _HINT
        )
    wrong = {}
    for key, size in zip(("channels", "height", "width"), inputs[0].shape[1:], strict=True):
        if getattr(preprocessing, key) not in (sizes := _allowed_sizes(program, size)):
            wrong[key] = sizes
    if not wrong:
        return
    if "channels" in wrong and not any(channels in wrong["channels"] for channels in (1, 3)):
        raise UsageError(
            f"{name} takes {_describe(inputs)}, and must take (N, channels, height, width) with 1 or 3 channels. "
            + _HINT
        )
    given = ", ".join(f"{key} = {getattr(preprocessing, key)}" for key in wrong)
    wanted = ", ".join(f"{key} = {_describe_range(sizes)}" for key, sizes in wrong.items())
    raise UsageError(
        f"{name} takes {_describe(inputs)}, but the settings have {given}. "
        f"Set {wanted} under [model] in reviewdesk.toml if it was trained so, or else export it with its own `shape`."
    )


def check_output(program: ExportedProgram, classes: int, name: str) -> None:
    outputs = _example_values(program, program.graph_signature.user_outputs)
    if not (
        [getattr(value, "ndim", None) for value in outputs] == [2]
        and outputs[0].is_floating_point()
        and str(outputs[0].shape[0]) == str(input_shape(program)[0])
    ):
        raise UsageError(
            f"{name} returns {_describe(outputs)}, and must return one float tensor of logits (N, classes). " + _HINT
        )
    if (count := outputs[0].shape[1]) == 1:
        raise UsageError(
            f"{name} returns one logit an image, and must return one for each of the {classes} classes. "
            "For a binary model, return torch.cat([torch.zeros_like(logit), logit], dim=1), and export it again."
        )
    if count != classes:
        raise UsageError(
            f"{name} returns {count} logits an image, but the settings name {classes} classes. "
            "List the model's classes, in logit order, as `classes` in reviewdesk.toml."
        )


def _example_values(program: ExportedProgram, names: Iterable[Any]) -> list[Any]:
    """The shapes and types that export recorded for some inputs or outputs."""
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    return [values.get(name) for name in names]


def _allowed_sizes(program: ExportedProgram, size: int | torch.SymInt) -> range:
    """The sizes that a dimension may have."""
    if isinstance(size, int):
        return range(size, size + 1)
    if (bounds := program.range_constraints.get(size.node.expr)) is None:
        return range(1, 2**31)
    step = 1 if size.node.expr.is_Symbol else int(size.node.expr.diff())  # of a dimension such as 8 * k
    return range(int(bounds.lower), int(min(bounds.upper, 2**31)) + 1, step)


def _describe_range(sizes: range) -> str:
    if len(sizes) == 1:
        return str(sizes[0])
    return f"{sizes[0]} or more" if sizes[-1] > 2**30 else f"{sizes[0]} to {sizes[-1]}"


def _describe(values: list[Any]) -> str:
    def one(value: Any) -> str:
        if not isinstance(value, torch.Tensor):
            return "a value that is no tensor"
        sizes = ", ".join(str(size) if isinstance(size, int) else "N" for size in value.shape)
        return f"{str(value.dtype).removeprefix('torch.')} ({sizes})"

    return " and ".join(map(one, values)) or "nothing"
