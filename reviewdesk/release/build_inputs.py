"""What a build starts from: a draft policy, the desk's roster, and labelled cases from `split` or from production."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from reviewdesk.capacity.decider import ALWAYS, NEVER, Decider, decider_of
from reviewdesk.capacity.recent_traffic import recent_files
from reviewdesk.capacity.rescoring import logged_revisions
from reviewdesk.capacity.roster import SUPPLY_A_ROSTER, rostered_capacity
from reviewdesk.errors import UsageError
from reviewdesk.lake.releases import active_release, model_key, new_model
from reviewdesk.project import Project
from reviewdesk.release.case_scores import one_revision
from reviewdesk.release.other_model import other_model
from reviewdesk.release.preprocessing_proof import labelled_expected
from reviewdesk.release.production_days import daily_sums
from reviewdesk.release.production_source import ProductionSource, days_to_build_on, read_production
from reviewdesk.release.registry import new_manifest
from reviewdesk.release.split_source import SplitSource, find_source
from reviewdesk.scoring.release_writer import write_release
from reviewdesk.stats.arrays import Floats
from reviewdesk.wording import listed

MAX_CASES_PER_DAY = 1e9
# A build from production that keeps the model also keeps the active manifest, except for these and its thresholds.
RENEWED_FIELDS = ("format_version", "created_at", "always_review", "limits", "certified")


@dataclass(frozen=True)
class BuildOptions:
    """The options of `reviewdesk release build`. Paths are relative to the project's folder."""

    model: str | None = None
    cases_per_day: float | None = None
    empirical: bool = False
    revision: str | None = None
    selection_score: bool = False
    from_production: bool = False
    since: date | None = None
    scores: str | None = None


@dataclass(frozen=True, eq=False)
class BuildInputs:
    project: Project
    folder: Path  # temporary, for draft releases
    options: BuildOptions
    source: SplitSource | ProductionSource
    capacity: Floats  # of the roster, in each hour of a week
    draft: Decider  # its model is a draft release, so that the evidence comes from what will be packaged


def check_inputs(project: Project, folder: Path, options: BuildOptions) -> BuildInputs:
    options = replace(options, revision=(options.revision or "").strip() or None)
    _check_options(options)
    _check_aliases(project)
    source: SplitSource | ProductionSource
    if options.from_production:
        capacity, draft = _capacity(project, options), _production_draft(project, folder, options)
        days, is_new = days_to_build_on(project, options.since), bool(options.model or options.scores)
        if not is_new and draft.manifest.model_revision is None:  # the model may have changed under one threshold
            revision = one_revision(logged_revisions(project, draft, days[0]), None)
            draft = draft._replace(manifest=replace(draft.manifest, model_revision=revision))
        source = read_production(project, draft, days, is_new)
        if not source.has_logits:  # a temperature that was adopted has had no effect
            draft = draft._replace(manifest=replace(draft.manifest, temperature=1.0))
    else:
        source = find_source(project, options.model is not None, options.revision)
        capacity, draft = _capacity(project, options), _labelled_draft(project, folder, options, source.revision)
    if options.selection_score and source.has_logits:
        raise UsageError(
            "--selection-score is for labelled cases that have only predicted_class and confidence. Leave it out."
        )
    # Any `evidence` also marks the temperature as the build's own, which a logged confidence has not been through.
    manifest = replace(draft.manifest, evidence={"new_model": _new_model(draft)})
    return BuildInputs(project, folder, options, source, capacity, draft._replace(manifest=manifest))


def _new_model(draft: Decider) -> str | None:
    """A model whose scores name no revision is known by a hash of some of them."""
    if draft.in_production:
        return new_model(draft.manifest)
    if (key := model_key(draft.manifest)) or draft.scores is None:
        return key
    first = draft.scores.select(["case_id", "logits", "logged_confidence"])[:1000].to_pylist()
    return hashlib.sha256(repr(first).encode()).hexdigest()


def _check_options(options: BuildOptions) -> None:
    if options.cases_per_day is not None and not 0 < options.cases_per_day <= MAX_CASES_PER_DAY:
        raise UsageError(
            f"--cases-per-day is {options.cases_per_day:g}. Give the cases of an average day, such as 2000."
        )
    if not options.from_production and (options.since or options.scores):
        raise UsageError(
            f"{'--since' if options.since else '--scores'} is for the production sample, so add --from-production. "
            "To build on labelled cases, give them and their scores to `reviewdesk split FILE`."
        )
    if options.from_production and options.selection_score and not options.scores:
        raise UsageError("A build from production keeps the active release's scale. Leave out --selection-score.")


def _check_aliases(project: Project) -> None:
    """The settings would otherwise name a device in one way, and the traffic in another."""
    if not (names := project.settings.device_names):
        return
    with daily_sums(project) as db:
        devices = db.execute("select distinct device from daily_devices order by 1").fetchall() if db else []
    if renamed := [device for (device,) in devices if names.get(device, device) != device]:
        raise UsageError(
            f"[device_aliases] renames {listed(renamed, most=7)}, and no run has followed. Run `reviewdesk run` first."
        )


def _capacity(project: Project, options: BuildOptions) -> Floats:
    """The roster's capacity. A missing roster and missing traffic are reported together."""
    capacity, lacking = rostered_capacity(project), []
    if capacity is None:
        lacking.append(f"There is no roster, so the desk's capacity is unknown. {SUPPLY_A_ROSTER}")
    if options.cases_per_day is None and not options.from_production and not recent_files(project):
        lacking.append("There is no traffic yet, so the desk's load is unknown. Add --cases-per-day N.")
    if capacity is None or lacking:
        raise UsageError("\n".join(lacking))
    return capacity


def _labelled_draft(project: Project, folder: Path, options: BuildOptions, revision: str | None) -> Decider:
    """With no --revision, a log that names none is taken to be the candidate's."""
    decoding = "full" if options.model is None else "scaled"
    manifest = new_manifest(
        project, threshold=1.0, selection_score=options.selection_score, model_revision=revision, decoding=decoding
    )
    model = None
    if options.model is not None:
        expected = labelled_expected(project, options.revision)
        model = write_release(folder, manifest, project.root / options.model, expected=expected)
    return Decider(model.manifest if model else manifest, model, NEVER if options.revision else ALWAYS)


def _production_draft(project: Project, folder: Path, options: BuildOptions) -> Decider:
    fresh = new_manifest(
        project, threshold=1.0, selection_score=options.selection_score, model_revision=options.revision
    )
    if options.model or options.scores:
        return other_model(project, folder, fresh, options.model, options.scores)
    if (active := active_release(project)) is None:
        return Decider(fresh, None, NEVER if options.revision else ALWAYS)
    if options.revision and active.model_revision not in (None, options.revision):
        raise UsageError(
            f'The active release is for revision "{active.model_revision}". Leave out --revision, or give the scores '
            f'of "{options.revision}" with --scores FILE.'
        )
    kept = replace(active.manifest, model_revision=options.revision or active.model_revision)
    manifest = replace(kept, **{name: getattr(fresh, name) for name in RENEWED_FIELDS})
    return decider_of(project, active)._replace(manifest=manifest)
