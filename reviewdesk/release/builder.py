"""The steps of a release build, which are the same for labelled cases and for the production sample.

Each population has one use, and the test is read only once the threshold is frozen.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import Traffic, even_traffic, recent_files
from reviewdesk.capacity.redeciding import Redecided, redecide
from reviewdesk.errors import Refused, ReviewdeskError, UsageError
from reviewdesk.inbox.parse.score_checks import SAMPLE_SCORES, check_logits, wrong_order
from reviewdesk.lake import Lake
from reviewdesk.lake.recheck_requests import write_request
from reviewdesk.lake.releases import BUILDS, TEST_LOOKS, event, model_key
from reviewdesk.progress import progress_bar
from reviewdesk.release import evidence
from reviewdesk.release.adjudication import LABEL_CONFLICTS, adjudication_advice
from reviewdesk.release.build_inputs import BuildInputs
from reviewdesk.release.candidate_release import CandidateRelease
from reviewdesk.release.case_scores import logits_and_labels, predicted
from reviewdesk.release.conflicts import explain_conflict, failed_test
from reviewdesk.release.looks import record_look
from reviewdesk.release.production_check import check_recent_days, check_sample, over_target_message
from reviewdesk.release.production_source import ProductionSource
from reviewdesk.release.release_page import report_path, write_report
from reviewdesk.release.results import BuildResult
from reviewdesk.release.sampled_traffic import traffic_from_sample
from reviewdesk.release.search import Search
from reviewdesk.release.split_source import SplitSource
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest
from reviewdesk.scoring.meaning import ROUNDING
from reviewdesk.scoring.release import Release
from reviewdesk.scoring.release_writer import write_release
from reviewdesk.stats.calibration import fit_rounded_temperature
from reviewdesk.stats.class_order import better_order
from reviewdesk.warehouse.refresh import refresh_warehouse

MIN_TRAFFIC = 30  # with fewer confidences from the traffic, the labelled cases estimate coverage better


@dataclass(frozen=True, eq=False)
class Calibrated:
    manifest: Manifest
    cases: pa.Table
    figures: dict[str, Any] | None


def calibrate(inputs: BuildInputs) -> Calibrated:
    """Fit a new model's temperature. A supplied confidence is never rescaled."""
    cases, manifest, figures = _read(inputs, "calibration", inputs.draft.model), inputs.draft.manifest, None
    if inputs.source.is_new and not len(cases.filter(pc.field("fallback").is_null() & pc.field("label").is_valid())):
        raise UsageError(
            f"None of the calibration population's {len(cases):,} cases could be scored. Their images are "
            "unreadable, or their logits are missing or not finite: mend the model or the file of scores."
        )
    if inputs.source.is_new and inputs.source.has_logits:
        like_traffic = _equally_weighted(predicted(cases.filter(cases["label"].is_valid()), manifest.policy))
        logits, labels = logits_and_labels(like_traffic, manifest.classes)
        fit = fit_rounded_temperature(logits, labels, logits == like_traffic["zero_logit"].to_numpy()[:, None])
        if not fit.top_classes_unchanged:
            raise ReviewdeskError(f"A temperature of {fit.temperature:g} changes a top class. Check the logits.")
        manifest = replace(manifest, temperature=fit.temperature)
        figures = evidence.calibration(like_traffic, manifest.classes, fit)
    return Calibrated(manifest, _predicted(inputs, cases, manifest), figures)


def choose_threshold(inputs: BuildInputs, calibrated: Calibrated) -> CandidateRelease:
    project, source, manifest, empirical = inputs.project, inputs.source, calibrated.manifest, inputs.options.empirical
    cases = _predicted(inputs, _read(inputs, "threshold", inputs.draft.model), manifest)
    decided, traffic = _traffic(inputs, manifest, cases, calibrated.cases)
    rates = source.rates if isinstance(source, ProductionSource) else None
    search = Search(cases, calibrated.cases, project.settings, inputs.capacity, decided, traffic, empirical, rates)
    search, look = search.with_device_scale(), None
    if isinstance(source, ProductionSource):
        if calibrated.figures is None and not search.scale.by_device:  # nothing was fitted on the pilot, so use it too
            search = replace(search, population=pa.concat_tables([cases, search.pilot]), pilot=search.pilot[:0])
        if not empirical:
            look = record_look(project, source, search, model_key(manifest))
            search = replace(search, alpha=look["alpha"])
    read = {"calibration": search.pilot, "threshold": search.population}
    populations = {name: own for name, own in read.items() if len(own)}
    candidate = CandidateRelease(manifest, inputs.draft.model, source, populations, calibrated.figures, search, look)
    if search.finding.conflict or search.finding.cutoff is None:
        return replace(candidate, conflict=explain_conflict(search, source))
    manifest = manifest.with_cutoffs(*search.scale.cutoffs(search.finding.cutoff), has_logits=source.has_logits)
    return replace(candidate, manifest=replace(manifest, certified=not empirical))


def check_production(inputs: BuildInputs, candidate: CandidateRelease) -> CandidateRelease:
    """Test the chosen policy on the latest days of production, which a labelled set or a long sample may be unlike."""
    source, manifest = inputs.source, candidate.manifest
    if from_production := isinstance(source, ProductionSource):
        check = check_sample(pa.concat_tables(candidate.populations.values()), manifest, source.rates)
    else:
        check = check_recent_days(inputs.project, inputs.draft._replace(manifest=manifest))
    if check is None or not check["over_target"]:
        return replace(candidate, check=check)
    message = over_target_message(check, manifest.limits["max_risk"], from_production)
    return replace(candidate, check=check, conflict={"kind": "production", "message": message})


def choose_precision(inputs: BuildInputs, candidate: CandidateRelease) -> CandidateRelease:
    """Try a new model in a lower precision, on the cases read so far. The test is then scored in it too."""
    if (model := candidate.model) is None or not inputs.source.is_new:
        return candidate
    from reviewdesk.scoring.precision import try_lower_precision  # a build from scores needs no torch

    # A production sample is large, and its pilot is enough.
    read = [candidate.search.pilot] if candidate.search.rates else candidate.populations.values()
    cases = pa.concat_tables(read).filter(pc.field("image").is_valid())
    paths = inputs.source.image_paths(cases)
    exact, _ = logits_and_labels(cases, candidate.manifest.classes)
    with progress_bar("Trying lower precision", len(paths)) as bar:
        manifest = try_lower_precision(model.model, candidate.manifest, paths, exact, bar.update)
    if manifest.precision != "float32":
        model = write_release(inputs.folder, manifest, model.folder / MODEL_FILE)
    return replace(candidate, manifest=manifest, model=model)


def evaluate_on_test(inputs: BuildInputs, candidate: CandidateRelease) -> CandidateRelease:
    """Measure the frozen threshold. The look is recorded first, so that an interrupted one counts too."""
    if not isinstance(inputs.source, SplitSource):
        return candidate  # the coming days' audits are the test of a release from production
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
    lake = Lake(project.lake)
    figures = evidence.assemble(candidate, lake.records(BUILDS))
    queued = figures["rechecks"]["queued"]
    if conflict and conflict["kind"] in LABEL_CONFLICTS and queued and isinstance(inputs.source, SplitSource):
        conflict["message"] += f" {adjudication_advice(queued, project.settings.audit.miss_rate)}"
    with project.lock():
        project.refuse_if_erased_meanwhile()
        release = None
        if conflict is None:
            model = candidate.model.folder / MODEL_FILE if candidate.model else None
            release = write_release(project.releases, replace(manifest, evidence=dict(figures)), model)
            project.store_releases()
        record = event("build", release) | {"model": model_key(manifest), "source": candidate.source_name}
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
        "threshold": manifest.threshold if release else None,
        "min_log_odds": manifest.min_log_odds if release else None,
        "device_thresholds": manifest.device_thresholds if release else {},
        "conflict": conflict,
        **figures,
        "report": str(report_path(project, name)),
    }
    write_report(project, result)
    return result


def _traffic(inputs: BuildInputs, manifest: Manifest, cases: pa.Table, pilot: pa.Table) -> tuple[Redecided, Traffic]:
    """The recent traffic as the calibrated candidate scores it, where it can, and the traffic that the desk serves."""
    project, volume, labelled = inputs.project, inputs.options.cases_per_day, evidence.cases_by_device(cases)
    if volume and not recent_files(project):
        return Redecided(stated := even_traffic(volume, labelled)), stated
    from_labels = isinstance(inputs.source, SplitSource)
    unpooled = [*labelled, *manifest.always_review] if from_labels else manifest.always_review
    if inputs.source.is_new and not from_labels:  # only the sample has this model's scores
        decided: Redecided = traffic_from_sample(
            project, pa.concat_tables([cases, pilot]), manifest.policy, unpooled=unpooled
        )
    else:
        decided = redecide(project, inputs.draft._replace(manifest=manifest), unpooled=unpooled)
    if len(decided.cases) < MIN_TRAFFIC:
        decided = Redecided(decided.traffic, decided.unscorable)
    return decided, even_traffic(volume, decided.traffic.mix, decided.traffic.pooled) if volume else decided.traffic


def _read(inputs: BuildInputs, name: str, model: Release | None) -> pa.Table:
    cases, manifest = inputs.source.read(name, model), inputs.draft.manifest
    if not inputs.source.is_new:
        return cases
    low, high = (end.as_py() for end in pc.min_max(cases["logged_confidence"]).values())
    if low is not None and not manifest.selection_score and (low < 0 or high > 1 + ROUNDING):
        raise UsageError(
            f"The {name} population's confidences run from {low:g} to {high:g}, so they are no probabilities. "
            "If they have a scale of their own, add --selection-score."
        )
    if inputs.source.has_logits and name != "test":
        _check_meaning(cases, manifest.classes, name, frozen=model is None and isinstance(inputs.source, SplitSource))
    return cases


def _predicted(inputs: BuildInputs, cases: pa.Table, manifest: Manifest) -> pa.Table:
    return predicted(cases, manifest.policy, as_logged=isinstance(inputs.source, ProductionSource))


def _equally_weighted(cases: pa.Table) -> pa.Table:
    """Resample weighted cases to as many unweighted ones, by systematic sampling in proportion to `weight`."""
    if "weight" not in cases.column_names:
        return cases
    cases = cases.sort_by([("error", "ascending"), ("rank", "ascending"), ("case_id", "ascending")])
    mass = np.cumsum(cases["weight"].to_numpy())
    return cases.take(np.searchsorted(mass, (np.arange(len(cases)) + 0.5) / len(cases) * mass[-1]))


def _check_meaning(cases: pa.Table, classes: list[str], name: str, *, frozen: bool) -> None:
    """`split` checks each file, but not a model's output, nor what format 1 froze, nor several small files together."""
    logits, labels = logits_and_labels(
        cases.filter(pc.field("logits").is_valid() & pc.field("label").is_valid()), classes
    )
    try:
        check_logits(logits[:: 1 + logits.size // SAMPLE_SCORES])
        if found := better_order(logits, labels, classes):
            raise Refused(wrong_order("its labels", found, listed=True))
    except Refused as refusal:
        again = " Mend the file, and give it to `reviewdesk split --replace`." * frozen
        raise Refused(f"The {name} population was refused: {refusal}{again}") from None
