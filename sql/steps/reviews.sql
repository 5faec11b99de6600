-- One row per review of the changed cases, after deduplication.
from lake_reviews anti join repeats using (sequence, line)
