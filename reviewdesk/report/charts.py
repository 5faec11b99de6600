"""Plotly figures, as the plain dicts that its JavaScript takes. Any key of a trace or layout may be passed through.

Plotly interprets HTML tags in labels, so every string in a figure is escaped, unless it is `Markup`.
"""

import html
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from markupsafe import Markup

Spec = dict[str, Any]

# The Okabe-Ito palette is colour-blind safe. Its blue is lightened and its black left out, for the dark theme, and
# page.css colours the text and the grid. Dashes, markers and patterns tell series apart in greyscale print.
COLOURS = ("#1f86c8", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
MARKERS = ("circle", "square", "diamond", "triangle-up", "x")
PATTERNS = ("", "/", ".", "x", "-", "\\")
GREY, CLEAR = "#858e99", "rgba(0, 0, 0, 0)"


def figure(traces: Iterable[Spec], x: Spec, y: Spec, marks: Iterable[Spec] = (), **layout: Any) -> Spec:
    """Traces on the axes `x` and `y`, with `marks` from `rule` and `shading`. The legend is on top, to fit a phone."""
    return {
        "data": list(traces),
        "layout": {
            "xaxis": x,
            "yaxis": y,
            "shapes": list(marks),
            "font": {"family": "system-ui, sans-serif", "size": 12},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "hovermode": "x unified",
            "dragmode": False,  # so that a swipe on a chart scrolls the page
        }
        | layout,
    }


def axis(title: str = "", **more: Any) -> Spec:
    """Pass `type="category"` for user-supplied names, or Plotly reads `007` as a number."""
    return {"title": {"text": title}, "automargin": True} | more


def share_axis(title: str = "", **more: Any) -> Spec:
    return axis(title, tickformat=".2~%", hoverformat=".2%") | more


def line(name: str, x: Iterable[Any], y: Iterable[Any], style: int = 0, markers: bool = False, **more: Any) -> Spec:
    """Each `style` has its own colour, dash and marker. None in `y` leaves a gap."""
    return {
        "type": "scatter",
        "mode": "lines+markers" if markers else "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": {"color": _cycled(COLOURS, style), "dash": _cycled(DASHES, style), "width": 2},
        "marker": {"color": _cycled(COLOURS, style), "symbol": _cycled(MARKERS, style), "size": 7},
    } | more


def series(name: str, rows: Sequence[Mapping[str, Any]], x: str, y: str, **more: Any) -> Spec:
    """A `line` through two columns of `rows`."""
    return line(name, [row[x] for row in rows], [row[y] for row in rows], **more)


def bars(name: str, x: Iterable[Any], y: Iterable[Any], style: int = 0, **more: Any) -> Spec:
    pattern = {"shape": _cycled(PATTERNS, style), "fillmode": "overlay", "fgcolor": "#ffffff"}
    marker = {"color": _cycled(COLOURS, style), "pattern": pattern}
    return {"type": "bar", "name": name, "x": x, "y": y, "marker": marker} | more


def rule(label: str, *, x: Any = None, y: Any = None) -> Spec:
    """A labelled reference line: vertical at `x`, or horizontal at `y`."""
    at, along, value = ("x", "y", x) if y is None else ("y", "x", y)
    vertical = {"textposition": "end", "textangle": 0, "xanchor": "right", "yanchor": "top"}
    text = vertical if y is None else {"textposition": "start", "xanchor": "left", "yanchor": "bottom"}
    return {
        "type": "line",
        f"{at}0": value,
        f"{at}1": value,
        f"{along}ref": "paper",
        f"{along}0": 0,
        f"{along}1": 1,
        "line": {"color": GREY, "width": 1.5, "dash": "dot"},
        "label": {"text": label, "font": {"size": 11}} | text,
    }


def shading(start: Any, end: Any, colour: str) -> Spec:
    """A band behind the traces, between two values of x."""
    box = {"x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1}
    return {"type": "rect", "layer": "below", "fillcolor": colour, "line": {"width": 0}} | box


def to_json(spec: Spec) -> str:
    return json.dumps(_jsonable(spec), separators=(",", ":"), allow_nan=False)


def _cycled(choices: tuple[str, ...], style: int) -> str:
    return choices[style % len(choices)]


def _jsonable(value: Any) -> Any:
    if isinstance(value, Markup):
        return str(value)
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("%{", "&#37;{")
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()  # Plotly ignores the UTC offset, so this shows local time
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _jsonable(value.tolist())
    return [_jsonable(item) for item in value] if isinstance(value, Iterable) else value
