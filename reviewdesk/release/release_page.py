"""The release report: one page for a build, whether it made a release or met a conflict."""

from pathlib import Path
from typing import Any

from reviewdesk.project import Project
from reviewdesk.report import charts
from reviewdesk.report.templating import embedded, write_page
from reviewdesk.storage.s3 import S3Path

GUARANTEES = {
    "exact": "The bound is exact.",
    "approximate": "The bound is approximate, since captures differ or the labels are weighted to the traffic's mix.",
    "none": "The threshold was chosen on observed risk, and has no guarantee.",
}


def report_path(project: Project, name: str) -> Path:
    return project.root / "reports" / f"{name}.html"


def write_report(project: Project, name: str, result: dict[str, Any]) -> Path:
    selection, calibration = result["selection"], result["calibration"]
    mark = "nearest" if result["conflict"] and not result["test"] else "chosen"
    marks = [charts.rule(f"{mark} cutoff", x=selection["coverage"])] if selection["cutoff"] is not None else []
    return write_page(
        report_path(project, name),
        "release.html",
        **result,
        guarantee=GUARANTEES[selection["guarantee"]],
        risk_chart=_risk(selection, result["limits"], marks),
        load_chart=_load(selection["curve"], result["rostered_hours"], marks),
        reliability={when: _reliability(calibration[when]["bins"]) for when in ("before", "after") if calibration},
        thumbnails=[case["image"] and _thumbnail(project.image(case["image"])) for case in result["mistakes"]],
    )


def _columns(points: list[dict[str, Any]], x: str, y: str) -> tuple[list[Any], list[Any]]:
    return [point[x] for point in points], [point[y] for point in points]


def _risk(selection: dict[str, Any], limits: dict[str, Any], marks: list[charts.Spec]) -> charts.Spec:
    curve, target = selection["curve"], limits["max_risk"]
    eligible = [point for point in curve if point["eligible"]]
    name = "meets the target" if selection["guarantee"] == "none" else "certified"
    traces = [
        charts.line("observed", *_columns(curve, "coverage", "risk")),
        charts.line("upper bound", *_columns(curve, "coverage", "bound"), style=1),
        charts.line(name, *_columns(eligible, "coverage", "risk"), style=2, mode="markers"),
    ]
    # The bound of a cutoff that accepts few cases is near 100%, and would flatten all that matters.
    top = max(2 * target, 1.3 * max((point["risk"] for point in curve), default=0))
    risk = charts.share_axis("Risk", range=[-0.03 * top, top])
    return charts.figure(traces, _coverage(), risk, [charts.rule("target", y=target), *marks], hovermode="closest")


def _load(curve: list[dict[str, Any]], rostered: float, marks: list[charts.Spec]) -> charts.Spec:
    borne = [point for point in curve if point["copes"]]
    traces = [
        charts.line("work", *_columns(curve, "coverage", "reviewer_hours")),
        charts.line("the desk copes", *_columns(borne, "coverage", "reviewer_hours"), style=2, mode="markers"),
    ]
    top = 1.12 * max([rostered, *(point["reviewer_hours"] for point in curve)])
    hours = charts.axis("Reviewer hours a week", range=[0, top], hoverformat=",.1f")
    marks = [charts.rule("capacity", y=rostered), *marks]
    return charts.figure(traces, _coverage(), hours, marks, hovermode="closest", showlegend=True)


def _coverage() -> charts.Spec:
    return charts.share_axis("Coverage", range=[0, 1.02])


def _reliability(bins: list[dict[str, Any]]) -> charts.Spec:
    filled = [found for found in bins if found["cases"]]
    cases = [f"{found['cases']:,}" for found in filled]
    points = _columns(filled, "confidence", "accuracy")
    traces = [
        charts.line("calibrated", [0, 1], [0, 1], style=1, hoverinfo="skip"),
        charts.line("observed (cases)", *points, mode="lines+markers+text", text=cases, textposition="top center"),
    ]
    confidence = charts.share_axis("Confidence", range=[filled[0]["low"], 1.05])
    return charts.figure(traces, confidence, charts.share_axis("Share right", range=[-0.03, 1.1]), hovermode="closest")


def _thumbnail(path: Path | S3Path) -> str | None:
    from PIL import Image

    from reviewdesk.scoring.images import BadImage, Preprocessing, load_image

    try:
        pixels = load_image(path, Preprocessing(360, 240, channels=3, mean=[0], std=[1], resize="pad"), scaled=True)
    except BadImage:
        return None
    return embedded(Image.fromarray(pixels), "jpeg", quality=85)
