"""The morning report's charts."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, time, timedelta
from itertools import groupby
from typing import Any

from reviewdesk.lake.store import Record
from reviewdesk.report import charts
from reviewdesk.report.charts import COLOURS, GREY, Spec
from reviewdesk.report.morning.figures import ROWS, Figures, RiskRow

BAND, LATE = "rgba(31, 134, 200, 0.2)", "rgba(213, 94, 0, 0.2)"
MARKED = {"adopt": "adopted", "promote": "promoted", "rollback": "rolled back"}
LABEL_LENGTH = 20


def coverage(figures: Figures) -> Spec:
    rows = figures.rows["coverage"]
    days, alerts = _column(rows, "day"), [row for row in rows if row["state"] in ("alert", "outside")]
    cross = {"symbol": "x", "size": 10, "color": COLOURS[1]}
    traces = [
        *_band(rows),
        charts.series("coverage", rows, "day", "coverage", markers=True, marker={"size": 4}),
        charts.series("unusual", alerts, "day", "unheld", mode="markers", marker=cross),
    ]
    if any(row["withheld"] for row in rows):
        traces.append(charts.series("with no hold", rows, "day", "unheld", style=2))
    changes = {row["day"]: row for row in figures.rows["releases"] if days[0] <= row["day"] <= days[-1]}
    marks = [charts.rule(MARKED[row["action"]], x=day) for day, row in changes.items()]
    for place, mark in enumerate(marks):  # stagger the labels so that neighbours do not overlap
        mark["label"] |= {"textposition": "start", "yanchor": "bottom", "padding": 3}
        mark["label"] |= {"textposition": "middle"} if place % 2 else {}
        mark["label"] |= {"xanchor": "left"} if mark["x0"] <= days[len(days) // 4] else {}
    return charts.figure(traces, _day_axis(rows), charts.share_axis(), marks, showlegend=True)


def device_coverage(figures: Figures) -> Spec:
    traces = [
        charts.series(name, rows, "day", "coverage", style=style, markers=True)
        for style, (name, rows) in enumerate(_by_device(figures))
    ]
    for trace in traces:
        trace["marker"]["size"] = 5
    return charts.figure(traces, _day_axis(figures.rows["device_days"]), charts.share_axis())


def mix(figures: Figures) -> Spec:
    traces = [
        charts.bars(name, _column(rows, "day"), _column(rows, "share"), style)
        for style, (name, rows) in enumerate(_by_device(figures))
    ]
    return _stacked_figure(traces, figures.rows["device_days"], charts.share_axis(range=[0, 1]))


def risks(rows: list[RiskRow], column: str, max_risk: float) -> Spec | None:
    """A forest plot of the first rows. Very wide intervals are clipped."""
    if not (rows := [row for row in rows[:ROWS] if row["risk"] is not None]):
        return None
    places, values = list(range(len(rows))), _column(rows, "risk")
    ends = {
        "array": [row["risk_high"] - row["risk"] for row in rows],
        "arrayminus": [row["risk"] - row["risk_low"] for row in rows],
    }
    trace = charts.line("risk", values, places, mode="markers", error_x=ends | {"thickness": 1.5}, hoverinfo="x")
    top = 1.05 * max(1.5 * max_risk, min(max(_column(rows, "risk_high")), max(5 * max_risk, 2 * max(values))))
    names = [_shorten(name) for name in _column(rows, column)]
    y = charts.axis(tickvals=places, ticktext=names, range=[len(rows) - 0.5, -1], zeroline=False)
    target = charts.rule("target", x=max_risk)
    target["label"]["xanchor"] = "left"
    return charts.figure([trace], charts.share_axis(range=[-0.02 * top, top]), y, [target], hovermode="closest")


def flow(figures: Figures) -> Spec:
    rows = figures.rows["desk_hours"]
    traces = _traces(charts.bars, rows, "day", {"needed": "hours_needed", "rostered": "hours_rostered"})
    traces[-1]["marker"]["color"] = GREY
    return charts.figure(traces, _day_axis(rows), charts.axis("Hours", hoverformat=",.1f"), showlegend=True)


def backlog(figures: Figures) -> Spec:
    """The cases waiting. Each run of hours in which some had waited too long is shaded."""
    rows = figures.rows["hours"]
    late = [list(hours) for is_late, hours in groupby(rows, lambda row: row["overdue"] > 0) if is_late]
    traces = [charts.series("waiting", rows, "hour", "open_cases")]
    if late:
        traces.append(charts.series("waited too long", rows, "hour", "overdue", style=1))
    marks = [charts.shading(hours[0]["hour"], hours[-1]["hour"] + timedelta(hours=1), LATE) for hours in late]
    hours = charts.axis(
        type="date", tickformat="%a %-d", hoverformat="%a %-d %b, %H:%M", **_daily_ticks(len(rows) // 24)
    )
    return charts.figure(traces, hours, charts.axis("Cases", rangemode="tozero", hoverformat=",.0f"), marks)


def referred(figures: Figures) -> Spec:
    rows = figures.rows["referred"]
    series = {"model right": "model_right", "model wrong": "model_wrong", "not known": "unsettled"}
    traces = _traces(charts.bars, rows, "day", series)
    traces[-1]["marker"]["color"] = GREY
    return _stacked_figure(traces, rows, charts.axis("Cases"))


def _column(rows: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    return [row[name] for row in rows]


def _traces(draw: Callable[..., Spec], rows: list[Record], x: str, series: dict[str, str]) -> list[Spec]:
    """One trace per item of `series`, which maps a legend name to a column."""
    return [draw(name, _column(rows, x), _column(rows, y), style) for style, (name, y) in enumerate(series.items())]


def _shorten(name: str) -> str:
    return name if len(name) <= LABEL_LENGTH else f"{name[: LABEL_LENGTH - 8]}\N{HORIZONTAL ELLIPSIS}{name[-7:]}"


def _by_device(figures: Figures) -> list[tuple[str, list[Record]]]:
    groups = groupby(figures.rows["device_days"], lambda row: row["device"])
    return [("(others)" if device is None else _shorten(device), list(rows)) for device, rows in groups]


def _band(rows: list[Record]) -> list[Spec]:
    """The expected range, as one polygon per run of days that have limits, since Plotly would fill across a gap."""
    half = timedelta(hours=12)
    outlines: list[Spec] = []
    for known, group in groupby(rows, lambda row: row["low"] is not None):
        if known:
            edges = [(datetime.combine(row["day"], time()) + side, row) for row in group for side in (-half, half)]
            x = [at for at, _ in edges + edges[::-1]]
            y = [row["low"] for _, row in edges] + [row["high"] for _, row in edges[::-1]]
            style: Spec = {"fill": "toself", "fillcolor": BAND, "hoverinfo": "skip", "showlegend": not outlines}
            outlines.append(charts.line("usual range", x, y, mode="none", legendgroup="band", **style))
    return outlines


def _daily_ticks(days: int) -> Spec:
    """Over a few days, Plotly would put several ticks in each, with the same label."""
    return {"dtick": 86_400_000} if days < 7 else {}


def _day_axis(rows: list[Record]) -> Spec:
    ticks = _daily_ticks(len(set(_column(rows, "day"))))
    return charts.axis(type="date", tickformat="%-d %b", hoverformat="%a %-d %b", showgrid=False, **ticks)


def _stacked_figure(traces: list[Spec], rows: list[Record], y: Spec) -> Spec:
    spec = charts.figure(traces, _day_axis(rows), y, barmode="stack", bargap=0.12, showlegend=True)
    spec["layout"]["legend"]["traceorder"] = "normal"
    return spec
