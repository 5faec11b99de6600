"""Give each case its decision: the one that it already has, the one in its log, or the active release's."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import Database, Relation, ahead, create, literal, parts, query_file
from reviewdesk.errors import Refused
from reviewdesk.inbox.logged_releases import logged_releases
from reviewdesk.lake.datasets import DECISION, DECISIONS
from reviewdesk.lake.holds import holds_in_force, stage_holds
from reviewdesk.project import Project
from reviewdesk.scoring.meaning import ROUNDING
from reviewdesk.scoring.policy import Policy
from reviewdesk.scoring.release import Release

LOGITS_PER_CHUNK = 500_000


def inherit_decisions(db: Database, cases: Relation, earlier: Relation, timezone: str) -> tuple[Relation, Relation]:
    """Split cases into those that match a row of `earlier`, with its decision, and those that are still to decide."""
    if not len(db.sql(f"from {earlier} limit 1")):  # the usual case, which saves planning the comparison
        return Relation("(select 0 as line limit 0)"), cases
    columns = ", ".join(f"earlier.{name}" for name in DECISION if name != "logits")
    query = query_file("inbox/inherited", cases=cases, earlier=earlier, decision=columns, timezone=literal(timezone))
    inherited = create(db, "inherited", query)
    return inherited, Relation(f"(from {cases} anti join {inherited} using (line))")


def needs_release(db: Database, cases: Relation, release: Release | None, kind: str) -> bool:
    """Whether any case lacks a logged decision. If so, the file is refused unless `release` can decide them."""
    own = {"revision": release and release.model_revision, "classes": release and len(release.policy.classes)}
    found = db.execute(query_file("inbox/undecided", cases=cases), own)
    undecided, with_logits, with_confidence, other_revision, other_classes = found.fetchall()[0]
    if not undecided:
        return False
    adopt = f"reviewdesk release adopt --threshold X{' --model FILE' if kind == 'receipts' else ''}"
    if release is None:
        raise Refused(f"there is no active release to decide its cases. Run `{adopt}`, and run again.")
    if kind == "receipts" and not release.has_model:
        raise Refused(f"the active release, {release.id}, has no model for images. Run `{adopt}`, and run again.")
    if release.policy.selection_score and with_logits:
        raise Refused(
            f"the threshold of the active release, {release.id}, is on your own selection score. "
            "Add the columns predicted_class and confidence, or adopt a release without --selection-score."
        )
    if release.manifest.needs_logits and with_confidence:
        raise Refused(
            f"it has a confidence and no logits, and the active release, {release.id}, was built on logits, with "
            f"a temperature of {release.policy.temperature:.3g}, so its evidence would not hold. Log each class's "
            f"logit or probability, or build on labelled cases that have only a confidence, or run `{adopt}`."
        )
    if other_revision:
        line, revision = other_revision
        raise Refused(
            f'line {line} was scored by model revision "{revision}", and the active release is '
            f'for "{release.model_revision}". Run `{adopt} --revision R` for the new model, and run again.'
        )
    if other_classes and release.manifest.evidence:  # an adopted threshold claims nothing about any one model
        line, count = other_classes
        raise Refused(
            f"line {line} has scores for {count} classes, and the active release, {release.id}, was built for a model "
            f"with {own['classes']}, so its evidence would not hold. Promote or roll back to a release for {count} "
            f"classes, or run `{adopt}`, and run again."
        )
    return True


def decide(db: Database, cases: Relation, release: Release | None, project: Project, now: datetime) -> Relation:
    """Scored cases with their decisions, in the columns of `DECISIONS`. The sample columns are still NULL."""
    settings, classes = project.settings, project.settings.classes
    named = logged_releases(db, cases, project, release)
    # A logged decision stands, so its release gives only the scale of its scores. Without one they stay as they are.
    is_logged, unscaled = "logged_decision is not null", Policy(tuple(classes), 0)
    others = "".join(f" and logged_release is distinct from {literal(name)}" for name in named)
    groups = [(is_logged + others, replace(unscaled, selection_score=bool(release and release.policy.selection_score)))]
    groups += [(f"{is_logged} and logged_release = {literal(name)}", own.policy) for name, own in named.items()]
    if release:
        groups.append(("logged_decision is null", release.policy.with_aliases(settings.device_names)))
    made = {"release": release and release.id, "decided_at": now}
    decided = create(db, "decided", DECISIONS.schema.empty_table())
    for condition, policy in groups:
        scale = {"selection_score": policy.selection_score, "max_probability": 1 + ROUNDING}
        rows = query_file("inbox/decided", cases="chunk", **scale)
        chunks = parts(db, f"from {cases} where {condition}", LOGITS_PER_CHUNK // len(classes))
        for chunk in ahead(_apply_by_class_count(policy, classes, ahead(chunks))):
            db.register("chunk", chunk)
            db.execute(f"insert into {decided} by name {rows}", made)
    if not (holds := holds_in_force(project)):
        return decided
    stage_holds(db, holds, settings)
    return create(db, "held", query_file("inbox/held", cases=decided))


def _apply_by_class_count(policy: Policy, classes: list[str], chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Cases of a model from before a class was added have fewer logits, and are decided among its classes."""
    for cases in chunks:
        counts = pc.list_value_length(cases["logits"]).fill_null(len(classes))
        for count in (distinct := counts.unique().to_pylist()):
            part = cases.filter(pc.equal(counts, count)) if len(distinct) > 1 else cases
            yield _apply(replace(policy, classes=tuple(classes[:count])), part)


def _apply(policy: Policy, cases: pa.Table) -> pa.Table:
    decisions = policy.decide(policy.predict_as_logged(cases), cases["device"])
    cases = cases.drop_columns(["logits", "top_probability", "fallback"])
    return pa.table(cases.columns + decisions.columns, cases.column_names + decisions.column_names)
