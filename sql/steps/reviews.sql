-- One row per review that stands, of the cases that this run touches.
from lake_reviews anti join repeats using (sequence, line)
