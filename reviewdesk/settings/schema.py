"""Every setting, with its default, its limits and its description."""

import json
import re
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import NoDecode

from reviewdesk.names import fold, plain_name

WeekdayName = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[str, ...] = get_args(WeekdayName)
TOTAL = "(all)"


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Use a name such as "Europe/London" or "UTC"') from None
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding. Use a name such as "cp1250" or "shift_jis"') from None
    return name


def _cron(schedule: str) -> str:
    try:
        next(CronSim(schedule, datetime.now(UTC)))
    except (CronSimError, StopIteration):
        raise ValueError(f'"{schedule}" is not a cron schedule. "0 2 * * *" is every night at 02:00') from None
    return schedule


def _folder(path: str) -> str:
    return _s3_address(path) if "://" in path else path


def _s3_address(url: str) -> str:
    url = url.rstrip("/")
    if not re.fullmatch(r"s3://[\w.-]+(/[^/]+)*", url) or {".", ".."} & set(url.split("/")):
        raise ValueError("this is not an address on S3. Write s3://bucket/prefix")
    return url


def _endpoint(url: str) -> str:
    found = re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>[0-9]+))?/?", url)
    if not found or int(found["port"] or 0) > 65535:
        raise ValueError("this is not a server's address. Write https://host:port, with no path and no credentials")
    return url.rstrip("/")


def _list_from_text(value: Any) -> Any:
    """From the environment, a list is JSON, or words with spaces between them."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else value.split()


def _clock(value: Any) -> Any:
    return "00:00" if value == "24:00" else value.zfill(5) if isinstance(value, str) else value


def _weekday(value: Any) -> Any:
    return value.strip().lower()[:3] if isinstance(value, str) else value


def _names_by_alias(setting: str, aliases: dict[str, list[str]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for name, others in aliases.items():
        for alias in map(plain_name, others):
            if names.setdefault(alias, plain_name(name)) != plain_name(name):
                raise ValueError(f'{setting}: "{alias}" would mean both {names[alias]} and {name}')
    return names


Zone = Annotated[str, AfterValidator(_zone)]
Folder = Annotated[str, AfterValidator(_folder)]
Clock = Annotated[time, BeforeValidator(_clock)]
Weekday = Annotated[WeekdayName, BeforeValidator(_weekday)]
Name = Annotated[str, Field(pattern=r"\S")]
Device = Annotated[str, AfterValidator(plain_name)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class ModelSettings(Section):
    height: int = Field(256, ge=1, le=4096, description="Height of the model's input, in pixels.")
    width: int = Field(160, ge=1, le=4096, description="Width of the model's input, in pixels.")
    channels: Annotated[Literal[1, 3], BeforeValidator(lambda value: {"1": 1, "3": 3}.get(str(value), value))] = Field(
        1, description="1 for grey, 3 for RGB."
    )
    mean: list[float] = Field([0.5], description="Subtracted from pixels scaled to 0..1: one value, or one a channel.")
    std: list[Annotated[float, Field(gt=0)]] = Field([0.5], description="Divides them: one value, or one a channel.")
    resize: Literal["stretch", "pad", "crop", "squash"] = Field(
        "stretch",
        description="`stretch` to fill the input; `pad` to keep proportions, centred on white; `crop` to resize the "
        "shorter side, then cut out the centre; `squash` to stretch, then cut out the centre.",
    )
    crop_fraction: float = Field(
        0.875,
        ge=0.1,
        le=1,
        description="For `crop` and `squash`: the share of the resized side that is kept.",
    )
    crop_rounding: Literal["even", "down"] = Field(
        "even", description="Of a crop's offset: `even` as in timm and torchvision, or `down` as in transformers."
    )
    interpolation: Literal["bilinear", "bicubic", "lanczos", "nearest"] = Field(
        "bilinear", description="The filter that resizes. All but `nearest` are antialiased."
    )
    resizer: Literal["pillow", "torch"] = Field(
        "pillow", description="`torch` if your pipeline resizes uint8 tensors, as transformers 5 does by default."
    )

    @model_validator(mode="after")
    def _one_value_a_channel(self) -> Self:
        if not {len(self.mean), len(self.std)} <= {1, self.channels}:
            raise ValueError(f"mean and std need one value, or one for each channel (channels = {self.channels})")
        return self


class Scoring(Section):
    scheduler: str | None = Field(
        None, description="A Dask scheduler, such as `tcp://10.0.0.5:8786`. Unset: images are scored on this machine."
    )
    gpu: bool = Field(
        False,
        description="Fail rather than score on a CPU. On Dask, use only the workers that have the resource `GPU`.",
    )
    wait_hours: float = Field(
        12,
        ge=0,
        le=24 * 365,
        description="How long a case waits for an image that is missing or cut short, from the run that first saw it.",
    )


class PolicySettings(Section):
    max_risk: float = Field(0.02, gt=0, lt=1, description="The highest tolerable share of errors among accepted cases.")
    assurance: float = Field(0.95, gt=0, lt=1, description="The probability with which `max_risk` must hold.")
    min_coverage: float = Field(0.25, ge=0, le=1, description="The lowest coverage that is worth having.")
    always_review: list[Device] = Field(
        [], description="Devices whose cases are always referred. Takes effect with the next release."
    )


class Audit(Section):
    rate: float = Field(0.02, ge=0, le=1, description="Share of accepted cases drawn for audit; 0 turns audits off.")
    min_per_device_day: int = Field(10, ge=0, description="Audits a day that a small device should get.")
    confirm: bool = Field(
        True, description="An audit that contradicts the model needs a second reviewer. False for a desk of one."
    )
    miss_rate: float = Field(
        0.2,
        ge=0,
        lt=1,
        description="Upper bounds allow for a lone reviewer missing this share of the errors.",
    )


class Shift(Section):
    days: list[Weekday] = Field(min_length=1, description="The weekdays on which the shift starts, `mon` to `sun`.")
    start: Clock = Field(description="Local time at which it starts.")
    end: Clock = Field(description="Local time at which it ends; at or before `start` means the next day.")
    reviewers: float = Field(ge=0, description="Reviewers on the shift.")
    since: date | None = Field(None, description="The first day on which the shift applies.")
    until: date | None = Field(None, description="The last day on which the shift applies.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.until < self.since:
            raise ValueError("until is before since. Swap them")
        return self


class Desk(Section):
    cases_per_reviewer_hour: float = Field(30, gt=0, description="Cases that one reviewer finishes in an hour.")
    max_wait_hours: float = Field(
        72, gt=0, le=876000, description="The longest that a case should wait, in clock hours."
    )
    expire_days: int = Field(
        14, ge=1, le=36500, description="Older cases are not drawn for audit and leave the worklist."
    )
    max_backlog: int | None = Field(None, ge=0, description="The planned queue's limit. Unset: every case waits.")
    second_review_rate: float = Field(
        0.05, ge=0, le=1, description="Share of the desk's cases drawn for a second review, if `audit.confirm`."
    )
    show_prediction_rate: float = Field(
        0, ge=0, le=1, description="Share of new referrals whose prediction the worklist shows, to measure anchoring."
    )
    arrival: Literal["auto", "scheduled", "received"] = Field(
        "auto",
        description="When a case reaches the desk: at the next `scheduled` run, or when `received`. "
        "`auto` is the first for images and the second for scored logs.",
    )
    url: Annotated[str, AfterValidator(_endpoint)] = Field(
        "http://127.0.0.1:8700", description="The address at which reviewers reach the review page, used in links."
    )
    lease_minutes: float = Field(
        10, gt=0, le=1440, description="How long the review page holds a case for a reviewer who gives no input."
    )
    shifts: list[Shift] = Field([], description="The weekly shifts. With none and no roster file, capacity is NULL.")


class Alerts(Section):
    notify: Annotated[list[SecretStr], NoDecode, BeforeValidator(_list_from_text)] = Field(
        [], description="Apprise URLs."
    )
    holidays: Annotated[list[date], NoDecode, BeforeValidator(_list_from_text)] = Field(
        [], description="Days whose volume and device mix are neither judged nor learned from, such as `[2026-12-25]`."
    )


class Report(Section):
    keep: int = Field(30, ge=0, description="How many dated morning reports to keep, at 5 MB each. 0 keeps all.")
    photos: bool = Field(
        True, description="Whether morning reports show photos. Small copies go in `reports/photos`, and to `publish`."
    )


class S3(Section):
    endpoint: Annotated[str, AfterValidator(_endpoint)] | None = Field(
        None, description="The server of every `s3://` address, such as `https://s3.example.com`. Unset: AWS."
    )
    region: str | None = Field(None, description="The buckets' region. Unset: that of your AWS configuration.")


class Input(Section):
    path: Folder | None = Field(None, description="The folder or `s3://` prefix to read. Unset: `inbox/<input>`.")
    columns: dict[str, str] = Field(
        {}, description='Your names or dotted paths for our columns, such as `{ received_at = "meta.ts" }`.'
    )
    header: list[Name] = Field([], description="The columns, in order, of the files that have no header line.")
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="The encoding of text that is not Unicode, such as `cp1250`. Unset: it is detected."
    )
    timezone: Zone | None = Field(
        None, description="The zone of times written without an offset. Unset: the project's."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="`dmy` or `mdy`: whether the day or the month is first. Unset: each file must show it."
    )


class Inputs(Section):
    receipts: Input = Input()
    scores: Input = Input()
    reviews: Input = Input()
    outcomes: Input = Input()
    roster: Input = Input()


class Settings(Section):
    classes: list[Name] = Field(min_length=2, max_length=1000, description="The model's classes, in logit order.")
    timezone: Zone = Field("UTC", description="Days and hours are local to this zone.")
    slices: list[Name] = Field([], description="Extra input columns to keep in `cases`, such as `country`.")
    lake: Folder = Field("lake", description="The lake's folder, or `s3://bucket/prefix`.")
    releases: Folder | None = Field(
        None, description="The releases' folder or `s3://` prefix. Unset: `releases`, inside the lake if that is on S3."
    )
    publish: Folder | None = Field(
        None, description="A folder or `s3://` prefix to which each run copies the warehouse and the reports."
    )
    schedule: Annotated[str, AfterValidator(_cron)] = Field(
        "0 2 * * *", description="When the job runs, as cron in `timezone`. Images reach the desk at these times."
    )
    retention_days: int | None = Field(
        None, ge=1, description="Each run erases the cases of days that ended over this many days ago. Unset keeps all."
    )
    aliases: dict[str, list[Name]] = Field({}, description='Other spellings of a class, such as `readable = ["ok"]`.')
    reviewer_aliases: dict[Name, list[Name]] = Field(
        {}, description='What review files call a reviewer, such as `kim = ["2"]` for Label Studio\'s annotator 2.'
    )
    device_aliases: dict[Name, list[Name]] = Field(
        {}, description='Other names of a device, such as `phone-b = ["pb-2025"]`. Tables join them under the first.'
    )
    model: ModelSettings = ModelSettings()
    scoring: Scoring = Scoring()
    policy: PolicySettings = PolicySettings()
    audit: Audit = Audit()
    desk: Desk = Desk()
    alerts: Alerts = Alerts()
    report: Report = Report()
    inputs: Inputs = Inputs()
    s3: S3 = S3()

    @field_validator("policy")
    @classmethod
    def _devices_as_in_tables(cls, policy: PolicySettings, info: ValidationInfo) -> PolicySettings:
        names = _names_by_alias("device_aliases", info.data.get("device_aliases", {}))
        return policy.model_copy(update={"always_review": [names.get(name, name) for name in policy.always_review]})

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if TOTAL in self.classes:
            raise ValueError(f'classes: "{TOTAL}" names the totals in reports. Rename that class')
        if TOTAL in map(plain_name, self.reviewer_aliases):
            raise ValueError(f'reviewer_aliases: "{TOTAL}" names the totals in reports. Rename that reviewer')
        if reserved := {TOTAL, "(other)"} & set(map(plain_name, self.device_aliases)):
            raise ValueError(f'device_aliases: "{min(reserved)}" names several devices in reports. Rename that device')
        if len({fold(name) for name in self.slices}) < len(self.slices):
            raise ValueError("slices: one is listed twice. Remove it")
        if len({fold(name) for name in self.classes}) < len(self.classes):
            raise ValueError("classes: two differ only in letter case, spaces or hyphens. Rename one")
        _ = self.spellings, self.reviewer_names, self.device_names
        return self

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The class that each folded name or alias stands for."""
        known = {fold(name): name for name in self.classes}
        spellings = dict(known)
        for key, aliases in self.aliases.items():
            if (name := known.get(fold(key))) is None:
                raise ValueError(f'aliases: "{key}" is not a class. Write class = ["other spelling", ...]')
            for alias in aliases:
                if spellings.setdefault(fold(alias), name) != name:
                    raise ValueError(f'aliases: "{alias}" would mean both {spellings[fold(alias)]} and {name}')
        return spellings

    @cached_property
    def reviewer_names(self) -> dict[str, str]:
        """The reviewer that each alias stands for. Both are normalised."""
        return _names_by_alias("reviewer_aliases", self.reviewer_aliases)

    @cached_property
    def device_names(self) -> dict[str, str]:
        """The device that each alias stands for. Both are normalised."""
        names = _names_by_alias("device_aliases", self.device_aliases)
        for name in names.values():
            if names.get(name, name) != name:
                raise ValueError(
                    f'device_aliases: "{name}" is a device and also an alias of {names[name]}. '
                    f"List all of its names under {names[name]}"
                )
        return names

    def device_of(self, name: str) -> str:
        """A device's name or alias, as the tables spell it."""
        return self.device_names.get(plain_name(name), plain_name(name))

    def reviewer_of(self, name: str) -> str:
        """A reviewer's name or alias, as the tables spell it."""
        return self.reviewer_names.get(plain_name(name), plain_name(name))

    @cached_property
    def uses_s3(self) -> bool:
        places = [self.lake, self.releases, self.publish, *(options.path for _, options in self.inputs)]
        return self.s3 != S3() or any("://" in place for place in places if place)

    def class_of(self, text: str) -> str | None:
        """The class that `text` names. `1.0` is `1`, since data frames write whole numbers so beside an empty cell."""
        return self.spellings.get(fold(text)) or self.spellings.get(re.sub(r"^(-?\d+)\.0+$", r"\1", text.strip()))
