"""The audit's page: its result, and each case's image, regions and maps."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from reviewdesk.explain.measuring import Measured
from reviewdesk.lake.store import Record
from reviewdesk.report import charts
from reviewdesk.report.templating import embedded, write_page
from reviewdesk.scoring.images import Box
from reviewdesk.scoring.occlusion import heat_map
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.occlusion_effects import MAX_CORRELATION
from reviewdesk.stats.regions import FAULTS

LARGEST = 384  # pixels of a picture's longer side
SHADES, OPAQUE = 32, 215  # on either side of no effect
FOR, AGAINST = (213, 94, 0), (0, 114, 178)
PALETTE = bytes(
    value
    for shade in range(-SHADES, SHADES + 1)
    for value in (*(FOR if shade > 0 else AGAINST), OPAQUE * abs(shade) // SHADES)
)


def write_report(path: Path, result: Record, cases: Sequence[Measured], patches: Sequence[Box]) -> None:
    """Cases with maps come first, and of those the wrong ones, since they are few and say most."""
    ordered = sorted(cases, key=lambda each: (not each.has_maps, each.case.right, each.case.candidate.label))
    write_page(
        path,
        "explain.html",
        result=result,
        charts={right: _chart([e for e in result["effects"] if e["right"] == right]) for right in (True, False)},
        cases=[_card(measured, patches) for measured in ordered],
        faults=FAULTS,
        max_correlation=MAX_CORRELATION,
    )


def _chart(effects: list[Record]) -> charts.Spec | None:
    traces = []
    for style, baseline in enumerate(dict.fromkeys(effect["baseline"] for effect in effects)):
        own = [effect for effect in effects if effect["baseline"] == baseline]
        reach = [None if effect["high"] is None else effect["high"] - effect["excess"] for effect in own]
        labels, means = ([effect[key] for effect in own] for key in ("label", "excess"))
        traces.append(charts.bars(baseline, labels, means, style, error_y={"array": reach, "color": charts.INK}))
    axes = charts.axis(type="category"), charts.axis("Logits", tickformat="~g", hoverformat=".3g")
    return charts.figure(traces, *axes) if traces else None


def _card(measured: Measured, patches: Sequence[Box]) -> dict[str, Any]:
    pixels, regions = measured.case.pixels, measured.regions
    height, width, channels = pixels.shape
    boxes = [regions.defect, *regions.backgrounds] if regions else []
    maps = [
        {
            "baseline": name,
            "randomised": randomised,
            "picture": _heat(heat_map(effects, patches, height, width)),
            "peak": float(np.abs(effects).max()),
            "correlation": reading.rank_correlation,
        }
        for randomised in (False, True)
        for name, reading in measured.readings.items()
        if (effects := reading.randomised_map if randomised else reading.map) is not None
    ]
    return {
        "measured": measured,
        "picture": _picture(Image.fromarray(pixels if channels == 3 else pixels[..., 0]), "jpeg", quality=85),
        "size": (width, height),
        "boxes": [(left, top, right - left, bottom - top) for left, top, right, bottom in boxes],
        "maps": maps,
    }


def _heat(values: Floats) -> str:
    """A map to lay over its image, scaled to its own strongest effect."""
    shades = np.round(SHADES * (1 + values / (np.abs(values).max() or 1))).astype(np.uint8)
    image = Image.fromarray(shades)
    image.putpalette(PALETTE, "RGBA")
    return _picture(image, "png")


def _picture(image: Image.Image, kind: str, **options: Any) -> str:
    image.thumbnail((LARGEST, LARGEST))
    return embedded(image, kind, **options)
