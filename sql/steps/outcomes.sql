-- One row per outcome that stands, of the cases that this run touches. A label beside a case stays with the case.
from lake_outcomes anti join repeats using (sequence, line) anti join invalid_outcomes using (sequence, line)
