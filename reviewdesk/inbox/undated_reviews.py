"""Give a time to the reviews of a sheet whose `finished_at` was left empty."""

from dataclasses import replace
from datetime import UTC, datetime

from reviewdesk.database import Database, create, literal, one, query_file
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.inbox.parse.parser import Parsed
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.lake.datasets import REVIEWS


def date_reviews(
    db: Database, parsed: Parsed, stored: StoredBatches, file: InputFile, name: str, as_of: datetime
) -> Parsed:
    """They were finished by the time that the file reached the inbox, and by the time of the run."""
    if not one(db, f"select count(*) from {parsed.good} where finished_at is null"):
        return parsed
    arrived = min(datetime.fromtimestamp(max(file.fingerprint[:2]) / 1e9, UTC), as_of)
    earlier = stored.find_overlap(REVIEWS, parsed.good).earlier
    versions = str([batch.sequence for batch in stored.batches if batch.file == name])
    dated = query_file(
        "inbox/dated_reviews", rows=parsed.good, earlier=earlier, arrived=literal(arrived), versions=versions
    )
    return replace(parsed, good=create(db, "dated_reviews", dated))
