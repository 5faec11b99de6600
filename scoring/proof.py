"""Prove a model's preprocessing: our scores of some images must equal those that the user's own pipeline gave them.

Scores are compared as log-probabilities, whose gaps do not vanish on easy images as those of probabilities do. If they
differ, the usual settings are tried on one image, fewest changes first, and any that fits is tried on more.
"""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from reviewdesk.errors import Refused
from reviewdesk.scoring.declared_settings import as_toml
from reviewdesk.scoring.decoders import idle_decoders, read_and_decode
from reviewdesk.scoring.engine import one_thread, score
from reviewdesk.scoring.expected_scores import Expected
from reviewdesk.scoring.images import Content, load_image, upright_image
from reviewdesk.scoring.manifest import Proof
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.preprocessing import Preprocessing

TOLERANCE = 0.03  # in logits: above the rounding of a GPU, and far below the effect of another filter or crop
CONFIRMED_ON = 8  # images, before a setting is suggested
CROP_FRACTIONS = (0.875, 0.9, 0.94, 0.95, 0.96, 0.965, 1.0)  # of timm's and torchvision's models
NORMALISATIONS = [
    ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),  # ImageNet's
    ([0.5], [0.5]),
    ([0.0], [1.0]),
    ([0.0], [1 / 255]),
    ([0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]),  # CLIP's
]

log = logging.getLogger(__name__)


def prove(model: Model, expected: Expected, scaled: bool) -> Proof | None:
    """Raises `Refused` unless every image agrees, in float32. None if none could be scored.

    Users decode in full. With `scaled`, scores that an earlier release gave with scaled decoding pass too.
    """
    logits, fallbacks = score(model, expected.images)
    for image, reason in zip(expected.images, fallbacks, strict=True):
        if reason and not expected.may_skip:
            raise Refused(f"{expected.place} names {image}, which cannot be scored ({reason}). Mend or remove its row.")
    scored = [row for row, reason in enumerate(fallbacks) if reason is None]
    expected, logits = expected.take(scored), logits[scored]
    gaps = expected.gaps(logits)
    if scaled and (gaps > TOLERANCE).any():
        gaps = np.minimum(gaps, expected.gaps(score(model, expected.images, scaled)[0]))
    if (differing := gaps > TOLERANCE).any():
        raise Refused(
            f"Our scores differ from those in {expected.place} on {differing.sum()} of {len(gaps)} images, by up to "
            f"{gaps.max():.3g} in a logit ({expected.images[int(gaps.argmax())]}). {TOLERANCE:g} is allowed.\n"
            f"{_remedy(model, expected, logits, gaps)}"
        )
    return {"images": len(gaps), "gap": float(f"{gaps.max():.2g}")} if scored else None


def _remedy(model: Model, expected: Expected, logits: NDArray[np.float32], gaps: NDArray[np.float64]) -> str:
    if expected.ranked().gaps(np.sort(logits, axis=1)).max() <= TOLERANCE:
        return "They are the same scores in another order. List `classes` in the order of the model's logits."
    log.info("Looking for the setting that would close the gap.")
    worst = expected.take(np.argsort(-gaps)[:CONFIRMED_ON].tolist())
    upright = partial(read_and_decode, idle_decoders(_upright), model.preprocessing, False)
    photos = [upright(image) for image in worst.images]
    # The search resizes one photo many times, so it takes the smallest of those that differ.
    probe = min(range(min((gaps > TOLERANCE).sum(), len(photos))), key=lambda row: np.prod(photos[row].size))
    candidates = sorted(_candidates(model.preprocessing), key=lambda each: len(_changes(model.preprocessing, each)))
    with one_thread():
        for candidate, found in zip(candidates, _logits(model, [photos[probe]], candidates), strict=True):
            if worst.take([probe]).gaps(found[None])[0] > TOLERANCE:
                continue
            if (left := worst.gaps(np.array(list(_logits(model, photos, [candidate])))).max()) <= TOLERANCE:
                settings = "\n".join(f"  {line}" for line in as_toml(_changes(model.preprocessing, candidate)))
                return f"This brings the gap down to {left:.2g}. Set it under [model] in reviewdesk.toml:\n{settings}"
    return (
        f"No usual resizing or normalisation closes the gap. {expected.if_unexplained}"
        "Check height, width, mean and std under [model], and that your scores are this model's, in evaluation mode "
        "and float32, of RGB photos turned upright by their EXIF. "
        "`reviewdesk.export(model, path, processor)` prints the settings of your own transforms."
    )


def _upright(content: Content, preprocessing: Preprocessing, scaled: bool) -> Image.Image:
    image, _ = upright_image(content, preprocessing, scaled)
    image.info.clear()  # so that no orientation is applied twice
    return image.copy()


def _candidates(present: Preprocessing) -> list[Preprocessing]:
    fractions = dict.fromkeys([present.crop_fraction, *CROP_FRACTIONS])
    geometries: list[dict[str, Any]] = [{}, {"resize": "stretch"}, {"resize": "pad"}, {"resize": "squash"}]
    geometries += [{"resize": "crop", "crop_fraction": each, "crop_rounding": "even"} for each in fractions]
    geometries += [{"resize": "crop", "crop_fraction": each, "crop_rounding": "down"} for each in list(fractions)[:2]]
    filters: list[tuple[Any, Any]] = [(name, "pillow") for name in ("bilinear", "bicubic", "lanczos", "nearest")]
    filters += [("bilinear", "torch"), ("bicubic", "torch")]
    usual = [pair for pair in NORMALISATIONS if len(pair[0]) <= present.channels]
    normalisations, distinct = [(present.mean, present.std), *usual], {}
    for geometry, (name, resizer), (mean, std) in itertools.product(geometries, filters, normalisations):
        candidate = replace(present, **geometry, interpolation=name, resizer=resizer, mean=mean, std=std)
        distinct[repr(candidate)] = candidate
    return list(distinct.values())


def _changes(present: Preprocessing, candidate: Preprocessing) -> dict[str, Any]:
    return {name: value for name, value in asdict(candidate).items() if value != getattr(present, name)}


def _logits(
    model: Model, photos: Sequence[Image.Image], candidates: Iterable[Preprocessing]
) -> Iterator[NDArray[np.float32]]:
    """Of each photo under each candidate, computed a batch at a time, as they are asked for."""

    @cache
    def pixels(photo: int, unnormalised: Preprocessing) -> NDArray[np.uint8]:
        return load_image(photos[photo], unnormalised)

    inputs = (
        (pixels(photo, replace(each, mean=(), std=())) / 255 - each.mean) / each.std
        for each in candidates
        for photo in range(len(photos))
    )
    while batch := list(itertools.islice(inputs, model.batch_size)):
        yield from model.logits(torch.from_numpy(np.stack(batch)).float().permute(0, 3, 1, 2))
