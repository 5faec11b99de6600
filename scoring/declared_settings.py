"""Read the `[model]` settings that a timm, torchvision or transformers object declares, without importing those.

A processor is also run on test images. That shows how it rounds, and whether it does more than it declares.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from reviewdesk.errors import UsageError
from reviewdesk.scoring.images import load_image
from reviewdesk.scoring.preprocessing import Preprocessing, fraction_for

FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
MAX_PRINTED_CLASSES = 100
PROVE = "Check them with `reviewdesk release adopt --expect FILE`."


class Unsupported(Exception):
    """Preprocessing that no setting reproduces."""


class _Declared(NamedTuple):
    """What a processor's attributes say, in its library's own types."""

    size: Any  # to resize to: the shorter side, or both
    interpolation: Any
    mean: Any
    std: Any


def declared_preprocessing(model: Any, processor: Any) -> tuple[Preprocessing | None, str]:
    """The preprocessing, if it is known, and what to tell the user about it."""
    try:
        if processor is not None:
            return _from_processor(getattr(processor, "image_processor", processor))
        if config := getattr(model, "pretrained_cfg", None):
            note = "These are timm's. If you trained with other transforms, pass those for evaluation as `processor`."
            return _from_timm(config, getattr(model, "in_chans", 3)), note
    except Unsupported as error:
        return None, f"No [model] settings reproduce {error}. Write the nearest. {PROVE}"
    return None, f"It declares no preprocessing. Pass its `processor`, or write the [model] settings yourself. {PROVE}"


def declared_classes(model: Any, count: int) -> list[str] | None:
    labels = getattr(getattr(model, "config", None), "id2label", None) or {}
    names = [labels[index] for index in sorted(labels)] or getattr(model, "pretrained_cfg", {}).get("label_names")
    return names if names and len(names) == count <= MAX_PRINTED_CLASSES and names[0] != "LABEL_0" else None


def as_settings(preprocessing: Preprocessing) -> dict[str, Any]:
    """The settings that have an effect. The two that few models need are left out at their defaults."""
    defaults = {field.name: field.default for field in fields(Preprocessing)}
    unneeded = [name for name in ("crop_rounding", "resizer") if getattr(preprocessing, name) == defaults[name]]
    unneeded += [] if preprocessing.crops else ["crop_fraction"]
    return {name: value for name, value in asdict(preprocessing).items() if name not in unneeded}


def as_toml(settings: dict[str, Any]) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()]


def _from_timm(config: dict[str, Any], model_channels: int) -> Preprocessing:
    channels, height, width = config["input_size"]
    if (mode := config.get("crop_mode") or "center") not in ("center", "squash"):
        raise Unsupported(f'timm\'s crop_mode "{mode}"')
    if model_channels != channels:
        raise Unsupported(f"timm's transforms, which give {channels} channels to a model of {model_channels}")
    return Preprocessing(
        *(height, width, channels, _numbers(config["mean"]), _numbers(config["std"])),
        resize="crop" if mode == "center" else "squash",
        crop_fraction=config.get("crop_pct") or Preprocessing.crop_fraction,
        interpolation=_filter(config["interpolation"]),
    )


def _from_processor(processor: Any) -> tuple[Preprocessing, str]:
    if callable(getattr(processor, "transforms", None)):  # torchvision's weights
        processor = processor.transforms()
    if hasattr(processor, "do_resize"):
        return _closest(_of_transformers(processor), lambda image: processor(image)["pixel_values"][0])
    if hasattr(processor, "resize_size"):
        declared = _Declared(processor.resize_size, processor.interpolation, processor.mean, processor.std)
    elif hasattr(processor, "transforms"):
        steps = {type(step).__name__: step for step in processor.transforms}
        if (resize := steps.get("Resize", steps.get("ResizeKeepRatio"))) is None:
            raise Unsupported("transforms without a Resize")
        normalise = steps.get("Normalize")
        mean, std = (normalise.mean, normalise.std) if normalise else (0, 1)
        declared = _Declared(resize.size, resize.interpolation, mean, std)
    else:
        raise UsageError(
            "The processor must be a transformers image processor, torchvision weights or a Compose of transforms, "
            f"not {type(processor).__name__}."
        )
    return _closest(declared, processor)


def _of_transformers(processor: Any) -> _Declared:
    size = {name: value for name, value in dict(processor.size or {}).items() if value}
    if not processor.do_resize or size.keys() not in ({"shortest_edge"}, {"height", "width"}):
        raise Unsupported("this processor's resizing")
    sides = [size[name] for name in sorted(size)]
    if fraction := getattr(processor, "crop_pct", None):  # as ResNet's and ConvNeXt's do, which from 384 up do not crop
        sides = [int(sides[0] / fraction)] if sides[0] < 384 else [sides[0]] * 2
    normalises = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if normalises else (0, 1)
    white = 255 * processor.rescale_factor if getattr(processor, "do_rescale", False) else 255
    return _Declared(sides, processor.resample, np.divide(mean, white), np.divide(std, white))


def _closest(declared: _Declared, run: Callable[[Image.Image], Any]) -> tuple[Preprocessing, str]:
    """The settings whose pixels are nearest to the processor's on test images, and a note on how near they are."""
    size, interpolation = np.ravel(declared.size).tolist(), _filter(declared.interpolation)
    mean, std = _numbers(declared.mean), _numbers(declared.std)
    noise = np.random.default_rng(0).integers(0, 256, (512, 400, 3), np.uint8)
    images = [Image.fromarray(noise[:height]) for height in range(500, 512)]  # some round their crops differently
    outputs = [np.asarray(run(image), np.float32) for image in images]
    if len({output.shape for output in outputs}) > 1:
        raise Unsupported("a size that depends on the image")
    channels, height, width = outputs[0].shape
    found = Preprocessing(height, width, channels, mean, std, "stretch", interpolation=interpolation)
    candidates = [found]
    if size != [height, width]:
        if height > size[0] or width > size[-1]:
            raise Unsupported("a crop that is larger than the resized image")
        fraction = min(fraction_for(height, size[0]), fraction_for(width, size[-1]))
        candidates = [
            replace(found, resize=resize, crop_fraction=fraction, crop_rounding=rounding)
            for resize in ("crop", "squash")
            for rounding in ("even", "down")
        ]
    levels = 255 * (np.stack(outputs).transpose(0, 2, 3, 1) * std + mean)

    def gap(candidate: Preprocessing) -> float:
        return round(float(np.abs(np.stack([load_image(image, candidate) for image in images]) - levels).max()), 1)

    if gap(best := min(candidates, key=gap)):
        best = min(best, *(replace(candidate, resizer="torch") for candidate in candidates), key=gap)
    if worst := gap(best):
        return (
            best,
            f"These are only the nearest: pixels differ from the processor's by up to {worst:g} of 255. {PROVE}",
        )
    return best, "On test images, these give exactly the processor's pixels."


def _numbers(values: Any) -> list[float]:
    """Rounded, since a float32 has 0.485 as 0.48500001430511475."""
    return [float(f"{value:.7g}") for value in np.ravel(np.asarray(values))]


def _filter(named: Any) -> Any:
    """From a name, one of Pillow's numbers, or an enum of either."""
    value = getattr(named, "value", named)
    if (name := FILTERS.get(value, str(value).removesuffix("-exact"))) not in FILTERS.values():
        raise Unsupported(f"the interpolation {named}")
    return name
