"""The production sample as the labelled cases of a build."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.rescoring import Decider
from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake.releases import active_release
from reviewdesk.project import Project
from reviewdesk.release.production_days import default_since, read_days
from reviewdesk.release.results import SampleFigures
from reviewdesk.release.sample_scores import ScoredSample, require_cases, scored_sample
from reviewdesk.scoring.release import Release
from reviewdesk.stats.sampled_cases import DeskRates
from reviewdesk.storage.s3 import S3Path

MAX_IMAGES = 20_000
PILOT_SHARE = 0.2  # of the receipts, for fitting a temperature and the devices' thresholds


@dataclass(frozen=True, eq=False)
class ProductionSource:
    project: Project
    days: list[date]
    cases: pa.Table
    rates: DeskRates
    figures: SampleFigures
    is_new: bool  # the model is not the active release's, so it needs a temperature

    @property
    def has_logits(self) -> bool:
        return self.cases["logits"].null_count < len(self.cases)

    def read(self, name: str, model: Release | None) -> pa.Table:
        """`calibration` or `threshold`. The cases are scored already, and a receipt is always in the same one."""
        is_pilot = pc.field("receipt_draw") < PILOT_SHARE
        cases = self.cases.filter(is_pilot if name == "calibration" else ~is_pilot)
        return cases.append_column("population", pa.repeat(name, len(cases)))

    def image_paths(self, cases: pa.Table) -> list[Path | S3Path]:
        return [self.project.image(image) for image in cases["image"].to_pylist()]


def read_production(project: Project, draft: Decider, since: date | None, is_new: bool) -> ProductionSource:
    history = read_days(project)
    if not history.releases:
        raise UsageError(
            "There is no production yet. Put cases and their reviews in the inbox, and run `reviewdesk run`."
        )
    first, last = since or default_since(project, history), max(history.releases)
    if not (days := history.since(first)):
        start = f"--since {since}" if since else "the active release's promotion"
        raise UsageError(
            f"No case has been received since {start}: the last is of {last}. Give an earlier --since DATE."
        )
    scored = scored_sample(project, days, {"candidate": draft}, MAX_IMAGES)
    require_cases(scored, days)
    cases = scored.scores["candidate"]
    figures = _figures(project, draft, scored, days, is_new)
    if not figures["audits"] and pc.any(cases["was_accepted"]).as_py():
        raise Refused(
            f"No audit of the cases from {days[0]} to {last} has been answered, so nothing shows the risk among the "
            "accepted ones. Answer the worklist with audit.rate above 0, or put a random audit of your own in the "
            "outcomes. Or take in earlier days with --since DATE."
        )
    return ProductionSource(project, days, cases, scored.sample.rates, figures, is_new)


def _figures(project: Project, draft: Decider, scored: ScoredSample, days: list[date], is_new: bool) -> SampleFigures:
    cases, active = scored.sample.cases, active_release(project)
    labelled = cases.filter(pc.field("status") != "unlabelled")
    unlabelled = cases.filter((pc.field("status") == "unlabelled") & pc.field("fallback").is_null())
    audits = pc.sum(labelled["was_accepted"], min_count=0).as_py()
    return {
        "first_day": str(days[0]),
        "last_day": str(days[-1]),
        "days": len(cases["day"].unique()),
        "cases": round(pc.sum(cases["weight"]).as_py()),
        "sampled": len(labelled),
        "audits": audits,
        "referrals": len(labelled) - audits,
        "unsettled": len(labelled.filter(pc.field("status") == "unsettled")),
        "unlabelled": round(pc.sum(unlabelled["weight"], min_count=0).as_py()),
        "left_out": scored.sample.left_out,
        "days_left_out": scored.days_left_out,
        "scores": "stored" if not is_new else "model" if draft.model else "file",
        "active_release": active.id if active else None,
    }
