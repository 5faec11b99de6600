"""The options of an occlusion test, which are recorded with its result, and their cost in forward passes."""

import math
from dataclasses import dataclass, replace

from reviewdesk.errors import UsageError

SOURCES = ("populations", "production")
TARGETS = ("predicted", "label", "margin")
BASELINES = ("paper", "blur", "white", "grey", "black")


@dataclass(frozen=True)
class Protocol:
    """The options of `reviewdesk explain`. None means a default that depends on the project or the model."""

    source: str | None = None
    right: int = 20
    wrong: int = 5
    screen: int = 1000
    patch: int | None = None
    stride: int | None = None
    target: str | None = None
    baselines: tuple[str, ...] = ("paper", "blur")
    blur_radius: float | None = None
    backgrounds: int = 4
    draws: int = 8
    seed: int = 0
    budget: int = 60_000

    def fitted(self, height: int, width: int) -> "Protocol":
        """Validate the options, and fill in the default sizes for a model's input."""
        self._check()
        patch = self.patch or min(max(2, round(math.sqrt(height * width / 40))), height, width)
        stride = self.stride or math.ceil(patch / 2)
        if patch > min(height, width) or patch == height == width:
            raise UsageError(f"--patch {patch} has no room to slide in the model's {height} x {width} input. Lower it.")
        if stride > patch:
            raise UsageError(f"--stride {stride} would leave gaps between patches of {patch}. Give at most {patch}.")
        radius = self.blur_radius or max(1.5, round(math.sqrt(height * width) / 40, 1))
        return replace(self, patch=patch, stride=stride, blur_radius=radius)

    def _check(self) -> None:
        for name in ("right", "wrong", "screen", "backgrounds", "draws", "budget", "patch", "stride", "seed"):
            least = 0 if name in ("wrong", "seed") else 1
            if (value := getattr(self, name)) is not None and not least <= value < 2**32:
                raise UsageError(f"--{name} is {value}, and must be from {least} to {2**32 - 1:,}.")
        for name, choices in (("source", SOURCES), ("target", TARGETS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise UsageError(f'--{name} is "{value}", and must be one of {", ".join(choices)}.')
        if not len(self.baselines) == len(set(self.baselines) & set(BASELINES)) == 2:
            raise UsageError(f"--baselines needs two of {', '.join(BASELINES)}, such as --baselines paper,blur.")
        if self.blur_radius is not None and not 0 < self.blur_radius <= 1000:
            raise UsageError(f"--blur-radius is {self.blur_radius}, and must be above 0 and at most 1,000 pixels.")


@dataclass(frozen=True)
class Costs:
    """Forward passes, each of one image. The budget goes to screening, then to regions, and the rest to maps."""

    budget: int
    regions: int  # the most for one case
    maps: int  # for one case

    def __post_init__(self) -> None:
        if self.budget <= self.regions:
            raise UsageError(
                f"--budget {self.budget} is too small to measure anything. One case takes {self.one_case:,} forward "
                f"passes, or {1 + self.regions} without its maps. Raise --budget."
            )

    @property
    def one_case(self) -> int:
        return 1 + self.regions + self.maps

    @property
    def before_maps(self) -> int:
        """The budget for screening and regions. One case's maps are reserved, if the budget covers them."""
        return self.budget - self.maps * (self.budget >= self.one_case)

    def screened(self, wanted: int, cases: int) -> int:
        """How many images to screen, leaving enough for the regions of `cases`, or of every image screened."""
        return min(wanted, max(self.before_maps - cases * self.regions, self.before_maps // (1 + self.regions)))
