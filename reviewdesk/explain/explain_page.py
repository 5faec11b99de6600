"""The occlusion test's page: the result, and each case's image, regions and maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from PIL import Image

from reviewdesk.explain.findings import Explanation
from reviewdesk.explain.measuring import OcclusionRow
from reviewdesk.explain.sampling import Case
from reviewdesk.project import Project
from reviewdesk.report import charts
from reviewdesk.report.navigation import Links, update_links
from reviewdesk.report.templating import embedded, now, write_page
from reviewdesk.scoring.occlusion import heat_map
from reviewdesk.scoring.preprocessing import Box
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.occlusion_effects import MAX_CORRELATION, Effect, tested
from reviewdesk.stats.regions import FAULTS

MAX_EXAMPLES = 3
MAX_SIDE = 384  # pixels of a picture's longer side
SHADES, OPAQUE = 32, 215  # palette steps on each side of zero, and the alpha of the strongest
FOR, AGAINST = (213, 94, 0), (0, 114, 178)
PALETTE = bytes(
    value
    for shade in range(-SHADES, SHADES + 1)
    for value in (*(FOR if shade > 0 else AGAINST), OPAQUE * abs(shade) // SHADES)
)


@dataclass(frozen=True)
class HeatMap:
    baseline: str
    randomised: bool
    picture: str  # a data URL
    peak: float
    correlation: float | None


@dataclass(frozen=True)
class Card:
    case: Case
    rows: list[OcclusionRow]
    picture: str
    maps: list[HeatMap]


@dataclass(frozen=True)
class Example:
    """The map that stands for a class at the top of the page."""

    card: Card
    map: HeatMap
    maps: int  # that it was chosen from
    peaks_in_box: int  # among those


def write_report(
    project: Project, result: Explanation, cases: Sequence[Case], rows: Sequence[OcclusionRow], patches: Sequence[Box]
) -> None:
    """Hold the project's lock, since other pages gain a link to this one."""
    path = project.root / result.report
    cards = [_card(case, [row for row in rows if row["case_id"] == case.candidate.case_id], patches) for case in cases]
    cards.sort(key=lambda card: len(card.maps) < 4)
    ignored = [label for label, each in tested(result.effects).items() if not any(e.significant for e in each)]
    shown = (ignored or result.tested_classes)[:MAX_EXAMPLES]
    write_page(
        path,
        "explain.html",
        result=result,
        links=Links(project).row(path.name, release=result.release),
        written=now(project.settings.timezone),
        ignored=ignored,
        examples=[example for label in shown if (example := _example(cards, label, label not in ignored))],
        charts={right: _chart([e for e in result.effects if e.right == right]) for right in (True, False)},
        cards=cards,
        faults=FAULTS,
        max_correlation=MAX_CORRELATION,
    )
    update_links(project)


def _example(cards: Sequence[Card], label: str, uses_defect: bool) -> Example | None:
    """A typical map of a class: of those whose peak agrees with the class's result, the one of median excess."""
    maps = [
        (card, heat, row)
        for card in cards
        if card.case.right and card.case.candidate.label == label
        for row in card.rows
        for heat in card.maps
        if "peak_in_box" in row and heat.baseline == row["baseline"] and not heat.randomised
    ]
    maps = [each for each in maps if each[2]["alters"]] or maps
    if not maps:
        return None
    agreeing = [each for each in maps if each[2]["peak_in_box"] == uses_defect] or maps
    card, heat, _ = sorted(agreeing, key=lambda each: each[2]["excess"])[len(agreeing) // 2]
    return Example(card, heat, len(maps), sum(row["peak_in_box"] for *_, row in maps))


def _chart(effects: list[Effect]) -> charts.Spec | None:
    traces = []
    for style, baseline in enumerate(dict.fromkeys(effect.baseline for effect in effects), 2):  # not the maps' colours
        own = [effect for effect in effects if effect.baseline == baseline]
        # Plotly would draw None as an interval of no width.
        errors = ["NaN" if effect.high is None else effect.high - effect.excess for effect in own]
        labels, means = [effect.label for effect in own], [effect.excess for effect in own]
        traces.append(charts.bars(baseline, labels, means, style, error_y={"array": errors}))
    axes = charts.axis(type="category"), charts.axis("Extra effect", tickformat="~g", hoverformat=".3g")
    return charts.figure(traces, *axes, [charts.rule("", y=0)]) if traces else None


def _card(case: Case, rows: list[OcclusionRow], patches: Sequence[Box]) -> Card:
    height, width, channels = case.pixels.shape
    maps = []
    for randomised, row in product((False, True), rows):
        if (effects := row.get("randomised_map") if randomised else row.get("map")) is not None:
            picture, peak = _overlay(heat_map(effects, patches, height, width)), float(np.abs(effects).max())
            maps.append(HeatMap(row["baseline"], randomised, picture, peak, row.get("rank_correlation")))
    image = Image.fromarray(case.pixels if channels == 3 else case.pixels[..., 0])
    return Card(case, rows, _picture(image, "jpeg", quality=85), maps)


def _overlay(values: Floats) -> str:
    """A translucent heat map, scaled to its own strongest effect."""
    shades = np.round(SHADES * (1 + values / (np.abs(values).max() or 1))).astype(np.uint8)
    image = Image.fromarray(shades)
    image.putpalette(PALETTE, "RGBA")
    return _picture(image, "png")


def _picture(image: Image.Image, kind: str, **options: Any) -> str:
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return embedded(image, kind, **options)
