"""Find and order the labelled images that an occlusion test may use. The test population is excluded."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import literal, records
from reviewdesk.errors import UsageError
from reviewdesk.explain.protocol import SOURCES, Protocol
from reviewdesk.inbox.labelled_file import BOX
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_ids, read_population, with_device_names
from reviewdesk.project import Project
from reviewdesk.stats.regions import box_fault
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import Version

T = TypeVar("T")

PLACES = {"populations": "in the train, calibration or threshold population", "production": "among the stored cases"}


@dataclass(frozen=True)
class Candidate:
    case_id: str
    receipt_id: str
    population: str
    device: str
    label: str
    image: str
    image_sha256: str | None = None
    sides: Sequence[float | None] = ()  # of the defect box: left, top, right and bottom
    mistaken: bool = False  # accepted in production with the wrong class

    @property
    def fault(self) -> str | None:
        return box_fault(self.sides)

    def duplicates(self, other: "Candidate") -> bool:
        """For candidates whose images have been read, and so hashed."""
        return self.receipt_id == other.receipt_id or self.image_sha256 == other.image_sha256


def find_candidates(project: Project, classes: Sequence[str], protocol: Protocol) -> tuple[str, list[Candidate]]:
    """The source that was used, and its candidates. The default source is the first that has any."""
    source, seed, frozen = protocol.source, protocol.seed, _from_populations(project)
    for name in [source] if source else SOURCES:
        found = frozen if name == "populations" else _from_production(project, frozen, protocol.screen, seed)
        if known := [candidate for candidate in found if candidate.label in classes]:
            return name, _ordered(known, seed)
    raise UsageError(
        f"There is no labelled image {PLACES[source] if source else ', or '.join(PLACES.values())}. "
        "Give `reviewdesk split FILE` images, labels and defect boxes, or let reviews of scored images come in."
    )


def round_robin(items: Iterable[T], group: Callable[[T], Hashable]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    groups = defaultdict(list)
    for item in items:
        groups[group(item)].append(item)
    return [item for turn in itertools.zip_longest(*groups.values()) for item in turn if item is not None]


def _ordered(candidates: list[Candidate], seed: int) -> list[Candidate]:
    """Round robin by class, then by device. Cases with a usable box come first, and training cases come last."""
    Random(seed).shuffle(candidates)
    candidates.sort(key=lambda case: case.population == "train")
    candidates = round_robin(candidates, lambda case: (case.label, case.device, case.mistaken, case.fault is None))
    candidates.sort(key=lambda case: case.fault is not None)
    return round_robin(candidates, lambda case: case.label)


def _from_populations(project: Project) -> list[Candidate]:
    lake = Lake(project.lake)
    cases = pa.concat_tables(read_population(lake, name) for name in ("train", "calibration", "threshold"))
    cases = with_device_names(cases, project.settings.device_names)
    names = ["case_id", "receipt_id", "population", "device", "label", "image", "image_sha256"]
    rows = cases.filter(pc.field("image").is_valid()).select([*names, *BOX]).to_pylist()
    return [Candidate(sides=[row.pop(side) for side in BOX], **row) for row in rows]


def _from_production(project: Project, frozen: list[Candidate], most: int, seed: int) -> list[Candidate]:
    """A production case has a box only if it was also given to `split`, and then the frozen row is used."""
    if Version.published(project.root) is None:
        return []
    query = f"""
        select
            case_id, coalesce(receipt_id, case_id) as receipt_id, 'production' as population, device,
            true_class as label, image, decision = 'accept' and is_error is true as mistaken
        from cases
        where image is not null and true_class is not null
            and not exists (from held_out where held_out.case_id = cases.case_id)
            and not exists (from held_out where held_out.receipt_id = cases.receipt_id)
        qualify row_number() over (
            partition by label, device, mistaken order by md5({literal(seed)} || case_id)
        ) <= {most}
        order by case_id
    """
    with connect(project.root) as db:
        db.register("held_out", read_ids(Lake(project.lake), "test"))
        rows = records(db, query)
    boxed = {case.case_id: case for case in frozen if case.fault != "no_box"}
    return [boxed.get(row["case_id"]) or Candidate(**row) for row in rows]
