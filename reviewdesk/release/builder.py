"""The steps of a release build. Each population has one use, and the test is read only once the threshold is frozen."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import Traffic, even_traffic, recent_files
from reviewdesk.capacity.redeciding import Decider, Redecided, redecide
from reviewdesk.capacity.roster import SUPPLY_A_ROSTER, Roster, read_roster
from reviewdesk.desk.rechecks import read_verdicts
from reviewdesk.errors import Refused, ReviewdeskError, UsageError
from reviewdesk.inbox.parse.score_checks import SAMPLE_SCORES, check_logits, wrong_order
from reviewdesk.lake import Lake, populations
from reviewdesk.lake.recheck_requests import write_request
from reviewdesk.lake.releases import BUILDS, TEST_LOOKS, event
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release import evidence
from reviewdesk.release.adjudication import LABEL_CONFLICTS, advice
from reviewdesk.release.conflicts import explain_conflict, failed_test
from reviewdesk.release.evidence import CandidateRelease
from reviewdesk.release.population_scores import (
    ScoreSource,
    find_source,
    image_paths,
    logits_and_labels,
    predicted,
    read_scored,
)
from reviewdesk.release.registry import new_manifest
from reviewdesk.release.release_page import report_path, write_report
from reviewdesk.release.results import BuildResult
from reviewdesk.release.search import Search
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest
from reviewdesk.scoring.meaning import ROUNDING
from reviewdesk.scoring.release import Release, write_release
from reviewdesk.stats.calibration import fit_rounded_temperature
from reviewdesk.stats.class_order import better_order
from reviewdesk.warehouse.refresh import refresh_warehouse

MAX_CASES_PER_DAY = 1e9
MIN_TRAFFIC = 30  # with fewer confidences from the traffic, the labelled cases estimate coverage better


@dataclass(frozen=True, eq=False)
class BuildInputs:
    project: Project
    folder: Path  # temporary, for draft releases
    source: ScoreSource
    verdicts: pa.Table  # the lead's, on labelled cases
    roster: Roster
    cases_per_day: float | None
    empirical: bool
    reuse_unnamed: bool  # with no --revision, a log that names none is taken to be the candidate's
    manifest: Manifest
    model: Release | None  # a draft, so that the evidence comes from the model and decoding that will be packaged


@dataclass(frozen=True, eq=False)
class Calibrated:
    manifest: Manifest
    cases: pa.Table
    figures: dict[str, Any] | None


def check_inputs(
    project: Project,
    folder: Path,
    model: str | None = None,
    cases_per_day: float | None = None,
    empirical: bool = False,
    revision: str | None = None,
    selection_score: bool = False,
) -> BuildInputs:
    """Make every check that needs no scoring."""
    if cases_per_day is not None and not 0 < cases_per_day <= MAX_CASES_PER_DAY:
        raise UsageError(f"--cases-per-day is {cases_per_day:g}. Give the cases of an average day, such as 2000.")
    revision = (revision or "").strip() or None
    source = find_source(project, model is not None, revision)
    if selection_score and source.has_logits:
        raise UsageError(
            "--selection-score is for labelled cases that have only predicted_class and confidence. Leave it out."
        )
    roster, lacking = read_roster(project), []
    if roster is None:
        lacking.append(f"There is no roster, so the desk's capacity is unknown. {SUPPLY_A_ROSTER}")
    if not recent_files(project) and cases_per_day is None:
        lacking.append("There is no traffic yet, so the desk's load is unknown. Add --cases-per-day N.")
    if roster is None or lacking:
        raise UsageError("\n".join(lacking))

    decoding = "full" if model is None else "scaled"
    manifest = new_manifest(
        project, threshold=1.0, selection_score=selection_score, model_revision=source.revision, decoding=decoding
    )
    draft = None if model is None else write_release(folder, manifest, project.root / model)
    verdicts, unnamed = read_verdicts(project), revision is None
    return BuildInputs(project, folder, source, verdicts, roster, cases_per_day, empirical, unnamed, manifest, draft)


def calibrate(inputs: BuildInputs) -> Calibrated:
    """Fit the temperature. A supplied confidence is never rescaled."""
    cases, manifest, figures = _read(inputs, "calibration", inputs.model), inputs.manifest, None
    if not pc.count(cases["fallback"], "only_null").as_py():
        raise UsageError(
            f"None of the calibration population's {len(cases):,} cases could be scored. Their images are "
            "unreadable, or their logits are missing or not finite: mend the model or the labelled file."
        )
    if inputs.source.has_logits:
        logits, labels = logits_and_labels(cases, manifest.classes)
        fit = fit_rounded_temperature(logits, labels, logits == cases["zero_logit"].to_numpy()[:, None])
        if not fit.top_classes_unchanged:
            raise ReviewdeskError(f"A temperature of {fit.temperature:g} changes a top class. Check the logits.")
        manifest = replace(manifest, temperature=fit.temperature)
        figures = evidence.calibration(cases, manifest.classes, fit)
    return Calibrated(manifest, predicted(cases, manifest.policy), figures)


def choose_threshold(inputs: BuildInputs, calibrated: Calibrated) -> CandidateRelease:
    project, manifest, conflict = inputs.project, calibrated.manifest, None
    cases = predicted(_read(inputs, "threshold", inputs.model), manifest.policy)
    decided, traffic = _traffic(inputs, manifest, evidence.cases_by_device(cases))
    search = Search(cases, calibrated.cases, project.settings, inputs.roster, decided, traffic, inputs.empirical)
    if search.finding.conflict or search.finding.cutoff is None:
        conflict = explain_conflict(search, Lake(project.lake).records(populations.SPLITS)[-1]["shares"]["threshold"])
    else:
        cutoff, threshold = search.finding.cutoff, search.threshold(search.finding.cutoff)
        min_log_odds = None if threshold == cutoff else cutoff
        manifest = replace(manifest, threshold=threshold, min_log_odds=min_log_odds, certified=not inputs.empirical)
    read = {"calibration": calibrated.cases, "threshold": cases}
    return CandidateRelease(manifest, inputs.model, read, calibrated.figures, search, conflict)


def choose_precision(inputs: BuildInputs, candidate: CandidateRelease) -> CandidateRelease:
    """Try a lower precision on the cases read so far. The test is then scored in it, as the traffic will be."""
    if (model := candidate.model) is None:
        return candidate
    from reviewdesk.scoring.precision import try_lower_precision  # a build from scores needs no torch

    cases = pa.concat_tables(candidate.populations.values())
    paths = image_paths(inputs.project, cases)
    exact, _ = logits_and_labels(cases, candidate.manifest.classes)
    with progress_bar("Trying lower precision", len(paths)) as bar:
        manifest = try_lower_precision(model.model, candidate.manifest, paths, exact, bar.update)
    if manifest.precision != "float32":
        model = write_release(inputs.folder, manifest, model.folder / MODEL_FILE)
    return replace(candidate, manifest=manifest, model=model)


def evaluate_on_test(inputs: BuildInputs, candidate: CandidateRelease) -> CandidateRelease:
    """Measure the frozen threshold. The look is recorded first, so that an interrupted one counts too."""
    project, lake, policy = inputs.project, Lake(inputs.project.lake), candidate.manifest.policy
    cases = predicted(_read(inputs, "test", candidate.model), policy)
    with project.lock():
        earlier = [look["cases"] for look in lake.records(TEST_LOOKS)]
        look = {"at": datetime.now(UTC), "cases": len(cases), "threshold": policy.threshold}
        lake.append(TEST_LOOKS, look | {"temperature": policy.temperature})
    test = evidence.held_out(cases, candidate.search, policy, earlier)
    conflict = failed_test(test, project.settings.policy)
    return replace(candidate, populations=candidate.populations | {"test": cases}, test=test, conflict=conflict)


def package(inputs: BuildInputs, candidate: CandidateRelease) -> BuildResult:
    """Write the release unless there is a conflict. Record the build and its request for verdicts, and report."""
    project, manifest, conflict = inputs.project, candidate.manifest, candidate.conflict
    lake, figures = Lake(project.lake), evidence.assemble(candidate)
    if conflict and conflict["kind"] in LABEL_CONFLICTS and (queued := figures["rechecks"]["queued"]):
        conflict["message"] += f" {advice(queued, project.settings.audit.miss_rate)}"
    with project.lock():
        release = None
        if conflict is None:
            model = candidate.model.folder / MODEL_FILE if candidate.model else None
            release = write_release(project.releases, replace(manifest, evidence=dict(figures)), model)
            project.store_releases()
        record = event("build", release)
        if conflict:
            record |= {"conflict": conflict["kind"], "message": conflict["message"]}
            record |= manifest.limits | {"temperature": manifest.temperature}
        if candidate.request is not None:
            record |= write_request(lake, candidate.request)
        lake.append(BUILDS, record)
        name = f"release-{release.id}" if release else f"conflict-{len(lake.records(BUILDS))}"
        refresh_warehouse(project, "releases", "rechecked_labels")
    result: BuildResult = {
        "status": "ready" if release else "conflict",
        "release": record["release"],
        "certified": bool(release) and manifest.certified,
        "temperature": manifest.temperature,
        "threshold": record.get("threshold"),
        "min_log_odds": manifest.min_log_odds if release else None,
        "conflict": conflict,
        **figures,
        "report": str(report_path(project, name)),
    }
    write_report(project, result)
    return result


def _traffic(inputs: BuildInputs, manifest: Manifest, labelled: dict[str, int]) -> tuple[Redecided, Traffic]:
    """The recent traffic as the calibrated candidate scores it, where it can, and the traffic that the desk serves."""
    project, model, volume = inputs.project, inputs.model, inputs.cases_per_day
    if volume and not recent_files(project):
        return Redecided(stated := even_traffic(volume, labelled)), stated
    # `files` identifies the model, and any `evidence` marks the temperature as fitted.
    candidate = Decider(replace(manifest, files=model.manifest.files if model else {}, evidence={}), model)
    unpooled = [*labelled, *manifest.always_review]
    decided = redecide(project, candidate, reuse_unnamed=inputs.reuse_unnamed, unpooled=unpooled)
    if len(decided.cases) < MIN_TRAFFIC:
        decided = Redecided(decided.traffic, decided.unscorable)
    return decided, even_traffic(volume, decided.traffic.mix, decided.traffic.pooled) if volume else decided.traffic


def _read(inputs: BuildInputs, name: str, model: Release | None) -> pa.Table:
    cases = read_scored(inputs.project, name, inputs.source, inputs.verdicts, model)
    low, high = (end.as_py() for end in pc.min_max(cases["logged_confidence"]).values())
    if low is not None and not inputs.manifest.selection_score and (low < 0 or high > 1 + ROUNDING):
        raise UsageError(
            f"The {name} population's confidences run from {low:g} to {high:g}, so they are no probabilities. "
            "If they have a scale of their own, add --selection-score."
        )
    if inputs.source.has_logits and name != "test":
        _check_meaning(cases, inputs.manifest.classes, name, frozen=model is None)
    return cases


def _check_meaning(cases: pa.Table, classes: list[str], name: str, *, frozen: bool) -> None:
    """`split` checks each file, but not a model's output, nor what format 1 froze, nor several small files together."""
    logits, labels = logits_and_labels(cases.filter(cases["logits"].is_valid()), classes)
    try:
        check_logits(logits[:: 1 + logits.size // SAMPLE_SCORES])
        if found := better_order(logits, labels, classes):
            raise Refused(wrong_order("its labels", found, listed=True))
    except Refused as refusal:
        again = " Frozen scores never change, so split the file again in a new project." * frozen
        raise Refused(f"The {name} population was refused: {refusal}{again}") from None
