"""`release.json`: a release's metadata. The id ends in a hash of the other fields, so any edit is detected."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.scoring.policy import FALLBACKS, SATURATED, Policy

FORMAT_VERSION = 2
MANIFEST_FILE = "release.json"
MODEL_FILE = "model.pt2"
DRAFT = ".draft"  # the folder of a release that is being written
ID_PATTERN = "[0-9]{8}-[0-9a-f]{8}"  # the date and a hash
RESTORE = (
    "A release never changes: restore its folder from a backup, or make a new one with `reviewdesk release adopt`."
)

Precision = Literal["float32", "bfloat16", "float16"]


class PrecisionTrial(TypedDict):
    precision: Precision
    cases: int
    differ_at_first: int  # from float32, in class or decision
    scored_again: int
    differ: int  # after those within the margin were scored again
    device: NotRequired[str]  # the kind that the margin was measured on. This and the next are new in format 2
    time_ratio: NotRequired[float]  # the time to decode and score at this precision, over that in float32


class Proof(TypedDict):
    images: int  # on which our scores were compared with the user's own
    gap: float  # the largest, in logits


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    classes: list[str]
    threshold: float
    min_log_odds: float | None = None  # set if the threshold lies among confidences that round to 1. New in format 2
    # Devices' own thresholds. `threshold` is then the strictest of them, for any other device. New in format 2
    device_thresholds: dict[str, float] = field(default_factory=dict)
    device_min_log_odds: dict[str, float] = field(default_factory=dict)
    temperature: float = 1.0
    selection_score: bool = False
    always_review: list[str] = field(default_factory=list)
    fallback: dict[str, str] = field(default_factory=lambda: dict.fromkeys(FALLBACKS, "review"))
    model_revision: str | None = None
    preprocessing: dict[str, Any]
    preprocessing_proof: Proof | None = None  # new in format 2
    decoding: Literal["full", "scaled"] = "full"
    precision: Precision = "float32"
    precision_margin: float = 0.0  # in logits: a case this close to a decision boundary is rescored in float32
    precision_trial: PrecisionTrial | None = None
    certified: bool = False
    limits: dict[str, float] = field(default_factory=dict)
    evidence: dict[str, Any] | None = None
    versions: dict[str, str] = field(default_factory=dict)  # of the software that made the release. New in format 2
    files: dict[str, str] = field(default_factory=dict)  # SHA-256, by path inside the folder

    @property
    def policy(self) -> Policy:
        return Policy(
            tuple(self.classes),
            self.threshold,
            self.temperature,
            tuple(self.always_review),
            self.selection_score,
            self.min_log_odds,
            self.format_version,
            self.device_thresholds,
            self.device_min_log_odds,
        )

    def with_cutoffs(self, cutoff: float, by_device: dict[str, float], *, has_logits: bool) -> "Manifest":
        """The manifest with thresholds at these values of `Policy.rank`, which for saturated logits is the log-odds."""
        highest = SATURATED if has_logits else math.inf
        return replace(
            self,
            threshold=min(cutoff, highest),
            min_log_odds=cutoff if cutoff > highest else None,
            device_thresholds={device: min(own, highest) for device, own in by_device.items()},
            device_min_log_odds={device: own for device, own in by_device.items() if own > highest},
        )

    @property
    def scaled_decoding(self) -> bool:
        return self.decoding == "scaled"

    @property
    def needs_logits(self) -> bool:
        """Whether the threshold needs a fitted temperature or log-odds, which a logged confidence cannot give."""
        return self.evidence is not None and (self.temperature != 1 or self.min_log_odds is not None)


def write_manifest(folder: Path, manifest: Manifest) -> str:
    """Write `release.json`, and return the release's id."""
    fields = json.loads(json.dumps(asdict(manifest), allow_nan=False))
    release = _id(fields)
    (folder / MANIFEST_FILE).write_text(_as_text({"release": release, **fields}), "utf-8")
    return release


def with_evidence(path: Path, evidence: dict[str, Any]) -> str:
    """The text of a `release.json` after an erasure has changed its evidence.

    The release keeps its id, so `amended` takes over as the hash of its fields, unless they were already altered.
    """
    fields = json.loads(path.read_bytes())
    amended = {name: value for name, value in fields.items() if name != "amended"} | {"evidence": evidence}
    return _as_text(amended | {"amended": _id(amended) if _is_intact(fields) else None})


def read_manifest(folder: Path) -> tuple[str, Manifest]:
    """A release's id and manifest."""
    path = folder / MANIFEST_FILE
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. A release is a folder in a project's releases/.")
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise ReviewdeskError(
                f"{path} has format version {version}, and this reviewdesk reads up to {FORMAT_VERSION}. "
                "Upgrade reviewdesk."
            )
        if _is_intact(fields):
            fields.pop("amended", None)
            return fields.pop("release"), Manifest(**fields)
    except FileNotFoundError:
        raise ReviewdeskError(f"{path} is missing. {RESTORE}") from None
    except (KeyError, TypeError, ValueError):
        pass
    raise ReviewdeskError(f"{path} was changed after the release was made. {RESTORE}")


def _is_intact(fields: dict[str, Any]) -> bool:
    hashed = dict(fields)
    return hashed.pop("amended" if "amended" in fields else "release") == _id(hashed)


def _as_text(fields: dict[str, Any]) -> str:
    return json.dumps(fields, indent=2) + "\n"


def _id(fields: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
    return f"{datetime.fromisoformat(fields['created_at']):%Y%m%d}-{digest[:8]}"
