"""The release report: one page for a build, whether it made a release or met a conflict."""

from pathlib import Path
from typing import Any, cast

from reviewdesk.project import Project
from reviewdesk.release.results import BuildResult, Evaluation, Selection
from reviewdesk.report import charts
from reviewdesk.report.templating import embedded, write_page
from reviewdesk.storage.s3 import S3Path

GUARANTEES = {
    "exact": "The bound is exact.",
    "approximate": "The bound is approximate, since captures differ or the labels are weighted to the traffic's mix.",
    "none": "The threshold was chosen on observed risk, and has no guarantee.",
}
COVERAGE_AXIS = charts.share_axis("Coverage", range=[0, 1.02])


def report_path(project: Project, name: str) -> Path:
    return project.root / "reports" / f"{name}.html"


def write_report(project: Project, result: BuildResult) -> None:
    selection, calibration = result["selection"], result["calibration"]
    mark = "nearest" if result["conflict"] and not result["test"] else "chosen"
    coverage = cast(Evaluation, selection).get("coverage")
    marks = [] if coverage is None else [charts.rule(f"{mark} cutoff", x=coverage)]
    write_page(
        Path(result["report"]),
        "release.html",
        **result,
        guarantee=GUARANTEES[selection["guarantee"]],
        risk_chart=_risk_chart(selection, result["limits"]["max_risk"], marks),
        load_chart=_load_chart(selection["curve"], result["rostered_hours"], marks),
        reliability={when: _reliability_chart(calibration[when]) for when in ("before", "after") if calibration},
        thumbnails=[case["image"] and _thumbnail(project.image(case["image"])) for case in result["mistakes"]],
    )


def _risk_chart(selection: Selection, target: float, marks: list[charts.Spec]) -> charts.Spec:
    curve = selection["curve"]
    eligible = [point for point in curve if point["eligible"]]
    name = "meets the target" if selection["guarantee"] == "none" else "certified"
    traces = [
        charts.series("observed", curve, "coverage", "risk"),
        charts.series("upper bound", curve, "coverage", "bound", style=1),
        charts.series(name, eligible, "coverage", "risk", style=2, mode="markers"),
    ]
    # The bound of a cutoff that accepts few cases is near 100%, so the axis is scaled to the observed risk.
    top = max(2 * target, 1.3 * max((point["risk"] for point in curve), default=0))
    risk = charts.share_axis("Risk", range=[-0.03 * top, top])
    return charts.figure(traces, COVERAGE_AXIS, risk, [charts.rule("target", y=target), *marks], hovermode="closest")


def _load_chart(curve: list[dict[str, float]], rostered: float, marks: list[charts.Spec]) -> charts.Spec:
    feasible = [point for point in curve if point["copes"]]
    traces = [
        charts.series("work", curve, "coverage", "reviewer_hours"),
        charts.series("the desk copes", feasible, "coverage", "reviewer_hours", style=2, mode="markers"),
    ]
    top = 1.12 * max([rostered, *(point["reviewer_hours"] for point in curve)])
    hours = charts.axis("Reviewer hours a week", range=[0, top], hoverformat=",.1f")
    marks = [charts.rule("capacity", y=rostered), *marks]
    return charts.figure(traces, COVERAGE_AXIS, hours, marks, hovermode="closest", showlegend=True)


def _reliability_chart(figures: dict[str, Any]) -> charts.Spec:
    filled = [found for found in figures["bins"] if found["cases"]]
    cases = [f"{found['cases']:,}" for found in filled]
    style: charts.Spec = {"mode": "lines+markers+text", "text": cases, "textposition": "top center"}
    traces = [
        charts.line("calibrated", [0, 1], [0, 1], style=1, hoverinfo="skip"),
        charts.series("observed (cases)", filled, "confidence", "accuracy", **style),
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
