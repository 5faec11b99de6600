"""A policy together with the source of its scores, and the periods in which its model was in production."""

from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from reviewdesk.lake import Lake
from reviewdesk.lake.releases import ACTIVATIONS, new_model
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release import Release

START, END = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
Periods = tuple[tuple[datetime, datetime], ...]
ALWAYS: Periods = ((START, END),)
NEVER: Periods = ()


class Decider(NamedTuple):
    """A policy, and where its scores come from."""

    manifest: Manifest
    model: Release | None  # scores images, if there is a model. In a build it is a draft, with no temperature yet
    in_production: Periods = ALWAYS  # a log that names no revision is this model's, if it was stored then
    scores: pa.Table | None = None  # by `case_id`, from a file. They replace the stored ones


def decider_of(project: Project, release: Release) -> Decider:
    policy = release.policy.with_aliases(project.settings.device_names)
    manifest = replace(
        release.manifest,
        always_review=list(policy.always_review),
        device_thresholds=dict(policy.device_thresholds),
        device_min_log_odds=dict(policy.device_min_log_odds),
    )
    return Decider(manifest, release if release.has_model else None, _periods_in_production(project, release))


def _periods_in_production(project: Project, release: Release) -> Periods:
    """When its model was in use. A release keeps the model that it finds active, unless it was built on a new one."""
    models: dict[str, str | None] = {}  # by release; None is the project's first model
    active: list[str | None] = [None]  # the model in use from each of `times`
    times = [START]
    for record in Lake(project.lake).records(ACTIVATIONS):
        active.append(models.setdefault(record["release"], record.get("new_model") or active[-1]))
        times.append(datetime.fromisoformat(record["at"]))
    own = models.get(release.id, new_model(release.manifest) or active[-1])
    return tuple(period for period, model in zip(pairwise([*times, END]), active, strict=True) if model == own)
