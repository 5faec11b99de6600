"""The ledger of erasures, and the keyed hashes by which an erased id is recognised when it comes again.

Erasure n is committed by writing its plan to `erasures/<n>.parquet`. Once the plan has been applied, that file is
overwritten with the hashes, and record n is appended. So an erasure is unfinished while it has a file and no record.
"""

import hashlib
from pathlib import Path
from typing import Literal

from reviewdesk.lake.batches import Batch, read_retracted
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project

ERASURES = "erasures"
ERASED = "(erased)"  # in place of a text
PREFIX = "erased-"  # of a pseudonym, before its 32 hex digits

Kind = Literal["case", "receipt", "value"]  # a slice value


def is_erased(case_id: str) -> bool:
    """As the SQL macro of this name."""
    return case_id.startswith(PREFIX) and len(case_id.encode()) == len(PREFIX) + 32


def file_name(number: int) -> str:
    return f"{number:08d}"


def local_plan(project: Project, number: int) -> Path:
    """A copy of the plan, in the project folder that applied it. It tells the next build which cases changed."""
    return project.erasing / f"{file_name(number)}.parquet"


def committed_erasures(lake: Lake) -> int:
    """How many there are, counting an unfinished one."""
    return len(lake.names(ERASURES))


def with_erased_rows(lake: Lake, batches: list[Batch]) -> set[str]:
    """The batches that store rows of erased cases, or may have inherited some. No later file can replace those rows."""
    if not (touched := set().union(*(record["batches"] for record in lake.records(ERASURES)))):
        return set()
    retracted = read_retracted(lake, batches)
    handed_on = {sequence for sequence in touched if batches[sequence - 1].batch in retracted}
    return {batch.batch for batch in batches if batch.sequence in touched or not handed_on.isdisjoint(batch.origins)}


def keyed_hash(lake: Lake, kind: str, value: str) -> str:
    """SQL for the hash by which an erased value is recognised. `kind` and `value` are SQL too."""
    return f"md5_number_lower({_key(lake, 'erased')} || {kind} || {value})"


def keyed_pseudonym(lake: Lake, value: str) -> str:
    """SQL for what replaces a receipt's id or an image's hash. Equal values stay equal, also in later files."""
    return f"if(is_erased({value}), {value}, '{PREFIX}' || md5({_key(lake, 'pseudonym')} || {value}))"


def _key(lake: Lake, purpose: str) -> str:
    return "'" + hashlib.sha256((purpose + lake.key()).encode()).hexdigest()[:32] + "'"
