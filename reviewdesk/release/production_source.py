"""The production sample as the labelled cases of a build."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.decider import Decider
from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake.releases import active_release
from reviewdesk.project import Project
from reviewdesk.release.case_scores import has_logits
from reviewdesk.release.production_days import accepted_shares, default_since, read_days
from reviewdesk.release.results import SampleFigures
from reviewdesk.release.reweighting import MAX_SCALE
from reviewdesk.release.sample_scores import ScoredSample, require_usable, scored_sample
from reviewdesk.scoring.release import Release
from reviewdesk.stats.mix import STRAY_TRAFFIC
from reviewdesk.stats.sampled_cases import DeskRates
from reviewdesk.storage.s3 import S3Path
from reviewdesk.wording import listed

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
        return has_logits(self.cases)

    def read(self, name: str, model: Release | None) -> pa.Table:
        """`calibration` or `threshold`. The cases are scored already, and a receipt is always in the same one."""
        is_pilot = pc.field("receipt_draw") < PILOT_SHARE
        cases = self.cases.filter(is_pilot if name == "calibration" else ~is_pilot)
        return cases.append_column("population", pa.repeat(name, len(cases)))

    def image_paths(self, cases: pa.Table) -> list[Path | S3Path]:
        return [self.project.image(image) for image in cases["image"].to_pylist()]


def days_to_build_on(project: Project, since: date | None) -> list[date]:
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
    return days


def read_production(project: Project, draft: Decider, days: list[date], is_new: bool) -> ProductionSource:
    scored = scored_sample(project, days, {"candidate": draft}, MAX_IMAGES)
    require_usable(scored, days)
    _require_audits(project, scored.cases, draft.manifest.always_review)
    figures = _figures(project, draft, scored, days, is_new)
    return ProductionSource(project, days, scored.scores["candidate"], scored.rates, figures, is_new)


def _require_audits(project: Project, cases: pa.Table, always_review: list[str]) -> None:
    """Audits stand for all accepted cases, so a device that has too few would be certified on the others' record."""
    days = sorted(cases["day"].unique().to_pylist())
    accepted = cases.select(["device", "weight", "status"]).filter(cases["was_accepted"])
    audits = accepted.filter(pc.field("status") != "unlabelled")
    remedy = (
        "Answer the worklist with audit.rate above 0, or put a random audit of your own in the outcomes. Or take in "
        "earlier days with --since DATE."
    )
    if len(accepted) and not len(audits):
        raise Refused(
            f"No audit of the cases from {days[0]} to {days[-1]} has been answered, so nothing shows the risk among "
            f"the accepted ones. {remedy}"
        )
    sums = audits.group_by("device").aggregate([("weight", "sum")]).to_pydict()
    weights = dict(zip(sums["device"], sums["weight_sum"], strict=True))
    total = sum(weights.values())
    if lacking := [
        device
        for device, share in accepted_shares(project, days).items()
        if share > STRAY_TRAFFIC and device not in always_review and weights.get(device, 0) * MAX_SCALE < share * total
    ]:
        raise Refused(
            f"Few or no audits of {listed(lacking, most=7)} from {days[0]} to {days[-1]} have been answered, so "
            f"nothing shows the risk of accepting those cases. {remedy} Or put such devices under always_review."
        )


def _figures(project: Project, draft: Decider, scored: ScoredSample, days: list[date], is_new: bool) -> SampleFigures:
    cases, active = scored.cases, active_release(project)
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
        "left_out": scored.left_out,
        "days_left_out": scored.days_left_out,
        "scores": "stored" if not is_new else "model" if draft.model else "file",
        "active_release": active.id if active else None,
    }
