"""Give each of a batch's cases its decision: the one it already has, the one in its log, or the active release's."""

from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import Database, ahead, literal, one, parts, records
from reviewdesk.errors import InaccessibleError, Refused
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.inbox.parse.score_columns import ROUNDING
from reviewdesk.inbox.score import Workers, score_images
from reviewdesk.lake.datasets import DECISION, DECISIONS
from reviewdesk.project import Project
from reviewdesk.scoring.policy import Policy
from reviewdesk.scoring.release import Release

UNDECIDED = "new_cases where logged_decision is null"
UNDRAWN = "false as audited, false as second_review"
NUMBERS_A_PART = 2_000_000


def decide(
    db: Database, project: Project, release: Release | None, file: InputFile, workers: Workers, decided_at: datetime
) -> None:
    """Make the table `decided` from `good` and `earlier`."""
    db.register("no_rows", DECISIONS.schema.empty_table())
    db.execute(f"""
        create or replace table decided as from no_rows;
        insert into decided by name
        select good.* exclude (logits, top_probability, fallback), {", ".join(f"earlier.{name}" for name in DECISION)}
        from good join earlier on good.case_id = earlier.case_id and same_case(good, earlier)
        qualify row_number() over (partition by good.line order by earlier.sequence, earlier.line) = 1;

        create or replace table inherited as select line from decided;
        create or replace view new_cases as from good anti join inherited using (line);
    """)
    now = literal(decided_at)
    for part, made_by in _decisions(db, project, release, file, workers):
        db.register("part", part)
        db.execute(
            f"insert into decided by name select *, ? as release, {now} as decided_at, {UNDRAWN} from part",
            [made_by],
        )


def _decisions(
    db: Database, project: Project, release: Release | None, file: InputFile, workers: Workers
) -> Iterator[tuple[pa.Table, str | None]]:
    """Parts of `new_cases` with their decisions, each with the id of the release that made them."""
    classes = tuple(project.settings.classes)
    rows = max(NUMBERS_A_PART // len(classes) // 4, 1)
    if one(db, f"select count(*) from {UNDECIDED}"):
        release, cases = _able_release(db, release, file.kind), f"from {UNDECIDED}"
        if file.kind == "receipts":
            try:
                score_images(db, UNDECIDED, project, release, file.batch, workers)
            except InaccessibleError as error:
                raise Refused(f"its image {error}") from error
            scores = "scored.logits as logits, scored.fallback as fallback"
            cases = f"select new_cases.* replace ({scores}) from new_cases join scored using (line)"
        for part in ahead(parts(db, cases, rows)):
            yield _decided(part, release.policy.predict_stored(part), release.policy), release.id

    # No release made a logged decision, so no release's temperature is applied to its scores.
    as_logged = Policy(classes, threshold=0, selection_score=bool(release and release.policy.selection_score))
    for part in parts(db, "from new_cases where logged_decision is not null", rows):
        decided = _decided(part, as_logged.predict_stored(part), as_logged).drop_columns(["decision", "reason"])
        decided = decided.append_column("decision", part["logged_decision"])
        yield decided.append_column("reason", pa.repeat("logged", len(part))), None


def _able_release(db: Database, release: Release | None, kind: str) -> Release:
    """The active release, if it is one that can decide these cases."""
    adopt = f"reviewdesk release adopt --threshold X{' --model FILE' if kind == 'receipts' else ''}"
    if release is None:
        raise Refused(f"there is no active release to decide its cases. Run `{adopt}`, and run again.")
    if kind == "receipts":
        if not release.has_model:
            raise Refused(f"the active release, {release.id}, has no model for images. Run `{adopt}`, and run again.")
        return release
    if release.policy.selection_score and one(db, f"select count(logits) from {UNDECIDED}"):
        raise Refused(
            f"the threshold of the active release, {release.id}, is on your own selection score. "
            "Add the columns predicted_class and confidence, or adopt a release without --selection-score."
        )
    if release.manifest.needs_logits and one(db, f"select count(logged_confidence) from {UNDECIDED}"):
        raise Refused(
            f"it has a confidence and no logits, and the active release, {release.id}, was built for confidences after "
            f"a temperature of {release.policy.temperature:.3g}, so its evidence would not hold. Log each class's "
            f"logit or probability, or build on labelled cases that have only a confidence, or run `{adopt}`."
        )
    if release.model_revision is not None:
        other = f"from {UNDECIDED} and model_revision != {literal(release.model_revision)} order by line limit 1"
        for row in records(db, f"select line, model_revision {other}"):
            raise Refused(
                f'line {row["line"]} was scored by model revision "{row["model_revision"]}", and the active release is '
                f'for "{release.model_revision}". Run `{adopt} --revision R` for the new model, and run again.'
            )
    return release


def _decided(part: pa.Table, predictions: pa.Table, policy: Policy) -> pa.Table:
    decisions = policy.decide(predictions, part["device"])
    supplied = part["logged_confidence"]
    no_probability = pc.or_(pc.or_(pc.less(supplied, 0), pc.greater(supplied, 1 + ROUNDING)), policy.selection_score)
    part = part.drop_columns(["logits", "top_probability", "fallback"])
    part = part.append_column("selection_score", pc.fill_null(no_probability, False))
    return pa.table(part.columns + decisions.columns, part.column_names + decisions.column_names)
