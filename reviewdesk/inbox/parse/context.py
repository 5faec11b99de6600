"""What parsing a file depends on, other than its content."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from reviewdesk.project import Project
from reviewdesk.scoring.policy import Policy
from reviewdesk.settings import Input
from reviewdesk.storage.s3 import S3Path


@dataclass(frozen=True)
class Context:
    project: Project
    path: Path
    folder: Path | S3Path  # where relative image paths start; `path` may be a download
    kind: str | None = None  # the input whose `[inputs.*]` settings apply
    policy: Policy | None = None  # the active release's
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # later times are in the future
    class_lists: frozenset[tuple[str, ...]] = frozenset()  # that the project has had

    @property
    def class_counts(self) -> list[int]:
        """How many scores a case may have, most first: one for each class, or as many as before classes were added."""
        classes = tuple(self.project.settings.classes)
        return sorted(
            {len(each) for each in (classes, *self.class_lists) if classes[: len(each)] == each}, reverse=True
        )

    @property
    def options(self) -> Input:
        return self.project.input(self.kind) if self.kind else Input()

    @property
    def timezone(self) -> str:
        """The zone of times that are written without one."""
        return self.options.timezone or self.project.settings.timezone
