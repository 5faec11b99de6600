"""`reviewdesk release ...`"""

from pathlib import Path
from typing import Any

import click

from reviewdesk.cli.common import Command, json_option, project_option, show, table


@click.group()
def release() -> None:
    """Make and list releases: the frozen policies that decide cases."""


@release.command(cls=Command)
@click.option("--threshold", type=float, required=True, metavar="X", help="The lowest confidence that is accepted.")
@click.option("--temperature", type=float, default=1.0, metavar="T", help="Divides the logits. Default: 1.")
@click.option(
    "--model", type=click.Path(path_type=Path), metavar="FILE", help="A torch.export archive, to score images with."
)
@click.option("--revision", metavar="R", help="The model's name in your logs' model_revision column.")
@click.option("--fast", is_flag=True, help="Use scaled JPEG decoding and lower precision. Logits change slightly.")
@click.option("--selection-score", is_flag=True, help="Confidences come in your logs, on a scale of their own.")
@project_option
@json_option
def adopt(root: Path, as_json: bool, **policy: Any) -> None:
    """Record the policy that you already run, and make it active.

    The release is uncertified: nothing is claimed about its risk. It copies [model] and [policy] from the settings,
    and decides new cases from the next run on. Stored decisions stay as they are.

    \b
    Examples:
      reviewdesk release adopt --threshold 0.9
      reviewdesk release adopt --threshold 0.9 --temperature 1.4 --model model.pt2
    """
    from reviewdesk.project import Project
    from reviewdesk.release.adopt import adopt
    from reviewdesk.release.registry import describe

    adopted = adopt(Project(root), **policy)
    inputs = "images and scored logs" if adopted.has_model else "scored logs only"
    show(
        as_json,
        describe(adopted, active=True),
        f"Release {adopted.id} is active, uncertified: threshold {adopted.policy.threshold:g}, temperature "
        f"{adopted.policy.temperature:g}, for {inputs}.\nNext: reviewdesk run",
    )


@release.command("list", cls=Command)
@project_option
@json_option
def list_(root: Path, as_json: bool) -> None:
    """List the project's releases, oldest first.

    \b
    Example:
      reviewdesk release list --json
    """
    from reviewdesk.project import Project
    from reviewdesk.release.registry import list_releases

    releases = list_releases(Project(root))
    headers = ("release", "active", "created (UTC)", "certified", "threshold", "temperature", "model", "revision")
    lines = [table(headers, [_cells(row) for row in releases if "fault" not in row])]
    lines += [f"{row['release']}{' (active)' * row['active']}: {row['fault']}" for row in releases if "fault" in row]
    none = "There are no releases. Make one with `reviewdesk release adopt --threshold X`."
    show(as_json, releases, "\n".join(lines) if releases else none)


def _cells(row: dict[str, Any]) -> list[Any]:
    return [
        row["release"],
        "yes" if row["active"] else "",
        row["created_at"][:16].replace("T", " "),
        "yes" if row["certified"] else "no",
        row["threshold"],
        row["temperature"],
        f"{row['decoding']} decoding" if row["has_model"] else "none",
        row["model_revision"] or "",
    ]
