"""The release report: one page for a build, whether it made a release or met a conflict."""

from operator import itemgetter
from pathlib import Path
from typing import Any, cast

from reviewdesk.project import Project
from reviewdesk.release.results import BuildResult, Evaluation, HeldOut, Selection
from reviewdesk.report import charts
from reviewdesk.report.navigation import Links
from reviewdesk.report.page_files import FOLDER
from reviewdesk.report.photo_copies import small_jpeg
from reviewdesk.report.templating import data_url, now, write_page

GUARANTEES = {
    "exact": "The bound is exact.",
    "approximate": "The bound is approximate, since captures differ or the labels are weighted to the traffic's mix.",
    "none": "The threshold was chosen on observed risk, and has no guarantee.",
}
COVERAGE_AXIS = charts.share_axis("Coverage", range=[0, 1.02])
PHOTO_SIDE = 600
# The evidence of older releases lacks these.
OPTIONAL: dict[str, Any] = {"device_thresholds": {}, "production": None}


def report_path(project: Project, name: str) -> Path:
    return project.root / FOLDER / f"{name}.html"


def write_report(project: Project, result: BuildResult) -> None:
    path, selection, calibration = Path(result["report"]), result["selection"], result["calibration"]
    cutoff_name = "nearest" if result["conflict"] and not result["test"] else "chosen"
    coverage = cast(Evaluation, selection).get("coverage")
    marks = [] if coverage is None else [charts.rule(cutoff_name, x=coverage)]
    mistakes = list({case["image"] or case["case_id"]: case for case in result["mistakes"]}.values())  # a photo once
    write_page(
        path,
        "release.html",
        **(OPTIONAL | dict(result)),
        links=Links(project).row(path.name, release=result["release"]),
        written=now(project.settings.timezone),
        guarantee=GUARANTEES[selection["guarantee"]],
        cutoff_name=cutoff_name,
        weakest_device=_weakest_device(result),
        weakest_class=_weakest_class(result["test"]),
        risk_chart=_risk_chart(selection, result["limits"]["max_risk"], marks),
        load_chart=_load_chart(selection["curve"], result["rostered_hours"], marks),
        reliability={when: _reliability_chart(calibration[when]) for when in ("before", "after") if calibration},
        distinct_mistakes=mistakes,
        photos=_photos(project, mistakes),
    )


def _weakest_device(result: BuildResult) -> dict[str, Any] | None:
    """Of several devices, the one with the highest risk, on the threshold's cases or on the test's."""
    devices = [
        {**own, "name": name, "in_test": found is result["test"]}
        for found in (cast(Evaluation, result["selection"]), result["test"])
        if found and len(found.get("devices", {})) > 1
        for name, own in found["devices"].items()
        if own["risk"]
    ]
    return max(devices, key=itemgetter("risk"), default=None)


def _weakest_class(test: HeldOut | None) -> str | None:
    """The class whose accepted cases the model misses most often."""
    recall = test["class_recall_accepted"] if test else {}
    missed = {name: 1 - share for name, share in recall.items() if share is not None and share < 1}
    return max(missed, key=missed.__getitem__, default=None)


def _photos(project: Project, cases: list[dict[str, Any]]) -> dict[str, str]:
    """They are embedded, so that the page is a whole record of the release."""
    found = {case["case_id"]: small_jpeg(project, case["image"], PHOTO_SIDE) for case in cases if case["image"]}
    return {case_id: data_url(content, "jpeg") for case_id, content in found.items() if content}


def _risk_chart(selection: Selection, target: float, marks: list[charts.Spec]) -> charts.Spec:
    curve = selection["curve"]
    eligible = [point for point in curve if point["eligible"]]
    name = "meets the target" if selection["guarantee"] == "none" else "certified"
    traces = [
        charts.series("risk found", curve, "coverage", "risk"),
        charts.series("may be as high as", curve, "coverage", "bound", style=1),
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
    hours = charts.axis("Desk hours a week", range=[0, top], hoverformat=",.1f")
    marks = [charts.rule("rostered", y=rostered), *marks]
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
