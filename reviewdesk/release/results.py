"""The shapes of a build's result. They are its JSON, and all but the outcome is stored in `release.json`."""

from typing import Any, Literal, NotRequired, TypedDict

from reviewdesk.capacity.recent_traffic import TrafficFigures
from reviewdesk.capacity.workload import DeskFigures, Shortage
from reviewdesk.scoring.manifest import PrecisionTrial
from reviewdesk.stats.device_check import DeviceVerdict
from reviewdesk.stats.estimation import RiskEstimate


class DeviceFigures(DeviceVerdict):
    traffic_share: float


class Evaluation(RiskEstimate):
    """One population at one cutoff: overall, by device, and scaled to the traffic's volume."""

    devices: dict[str, DeviceFigures]
    per_day: dict[str, float | None]
    desk: DeskFigures


class Recall(TypedDict):
    class_cases: dict[str, int]
    class_recall: dict[str, float | None]
    class_recall_accepted: dict[str, float | None]


class HeldOut(Evaluation, Recall):
    """The test population at the frozen threshold. Each labelled device has a `Recall` too."""

    threshold: float
    looks: int
    unseen_cases: int
    spurious_risk: float  # taken off each risk, for wrong labels that have no verdict yet


class Selection(TypedDict):
    """The threshold population along the grid. If `cutoff` is not None, its `Evaluation` is merged in."""

    guarantee: str
    cutoff: float | None
    log_odds: float | None  # of the cutoff, if that is among the confidences that round to 1
    curve: list[dict[str, float]]


class BuildTraffic(TrafficFigures):
    coverage_from: str
    basis: dict[str, int] | None
    mix_from: str


class Rechecks(TypedDict):
    """The adjudication of labels, in the populations that the build read."""

    adjudicated: int
    relabelled: int
    queued: int  # cases that now wait for a verdict
    miss_rate: float  # that the threshold's bound allows for; 0 unless its population has a verdict


class SampleFigures(TypedDict):
    """The production sample of a build."""

    first_day: str
    last_day: str
    days: int
    cases: int  # of the traffic that it stands for
    sampled: int  # labelled cases: `audits` and `referrals`
    audits: int
    referrals: int
    unsettled: int  # of those: disputed, or not to be judged
    unlabelled: int  # cases of the traffic that no label stands for
    left_out: int  # cases of receipts in the train population
    days_left_out: int  # for lack of the other model's scores
    scores: Literal["stored", "model", "file"]
    active_release: str | None
    look: NotRequired[int]  # an empirical build takes none
    alpha: NotRequired[float]
    budget_left: NotRequired[float]


class ProductionCheck(TypedDict):
    """A policy's risk on recent days of the production sample: the fleet's, or that of the device most over target."""

    first_day: str
    last_day: str
    device: str | None
    sampled: int
    coverage: float | None
    risk: float | None
    risk_low: float | None
    risk_high: float | None
    at_least: float  # allowing for the number of windows and devices
    over_target: bool


class BuildCount(TypedDict):
    count: int  # of this model's builds, with this one
    chance_over_target: float  # an upper bound for the best of them (Bonferroni)


class Evidence(TypedDict):
    """Releases of format 1 lack the fields that are not required."""

    source: NotRequired[Literal["labelled", "production"]]
    production: NotRequired[SampleFigures | None]
    production_check: NotRequired[ProductionCheck | None]
    builds: NotRequired[BuildCount]
    new_model: NotRequired[str | None]  # its key, if the logs so far that name no revision are not its own
    populations: dict[str, dict[str, int]]
    calibration: dict[str, Any] | None  # the fields of `TemperatureFit`, and `devices`
    test: HeldOut | None
    limits: dict[str, Any]  # settings
    traffic: BuildTraffic
    rostered_hours: float
    selection: Selection
    mistakes: list[dict[str, Any]]  # rows of the populations
    rechecks: NotRequired[Rechecks]
    precision: NotRequired[str]
    precision_trial: NotRequired[PrecisionTrial | None]
    notes: NotRequired[list[str]]
    caveats: NotRequired[list[str]]  # the notes that are not only about the method


class Remedy(TypedDict):
    """What a build would give with more devices under `always_review`."""

    always_review: list[str]
    conflict: str | None
    cutoff: float | None
    coverage: float | None
    risk: float | None
    desk: DeskFigures


class Conflict(TypedDict):
    kind: str
    message: str
    best_risk: NotRequired[float | None]  # model_quality
    best_coverage: NotRequired[float]
    provable_risk: NotRequired[float]
    receipts: NotRequired[int | None]  # labels
    days: NotRequired[int | None]  # labels, from production
    by_device: NotRequired[dict[str, int]]
    missing_hours: NotRequired[float | None]  # capacity
    missing: NotRequired[list[Shortage] | None]
    devices: NotRequired[list[str]]  # device
    remedy: NotRequired[Remedy]


class BuildResult(Evidence):
    status: str
    release: str | None
    certified: bool
    temperature: float
    threshold: float | None
    min_log_odds: float | None
    device_thresholds: dict[str, float]
    conflict: Conflict | None
    report: str
