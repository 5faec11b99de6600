"""The releases that a log names in its `release` column, as it does when `Release.decide` made its decisions online."""

import logging
from contextlib import suppress

from reviewdesk.database import Database, Relation
from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest, read_manifest
from reviewdesk.scoring.release import Release
from reviewdesk.wording import listed

log = logging.getLogger(__name__)


def logged_releases(db: Database, cases: Relation, project: Project, active: Release | None) -> dict[str, Manifest]:
    """Those of the project's releases that made a logged decision.

    A case without a decision is left to `active`, so its file is refused if it names a release with another model.
    """
    named = db.execute(f"""
        select logged_release, bool_or(logged_decision is not null), min(line) filter (logged_decision is null)
        from {cases} where logged_release is not null group by all order by all
    """).fetchall()
    known = {}
    for name, _, undecided in named:
        with suppress(ReviewdeskError):
            known[name] = read_manifest(project.releases / name)[1]
        if undecided and active and name in known and _other_model(known[name], active.manifest):
            raise Refused(
                f"line {undecided} has no decision, and was scored by release {name}, whose model is not that of the "
                f"active release, {active.id}. Log each case's `decision` too, or promote {name}, and run again."
            )
    if unknown := [name for name, has_decided, _ in named if has_decided and name not in known]:
        log.warning(
            "The log names releases that this project does not have: %s. Their cases keep those ids, and no "
            "temperature is applied to their scores. To apply it, copy each release's folder into releases/ first.",
            listed(unknown, most=3),
        )
    return {name: known[name] for name, has_decided, _ in named if has_decided and name in known}


def _other_model(first: Manifest, second: Manifest) -> bool:
    pairs = (first.files.get(MODEL_FILE), second.files.get(MODEL_FILE)), (first.model_revision, second.model_revision)
    return any(one and other and one != other for one, other in pairs)
