"""`reviewdesk release ...`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewdesk.cli import release_text
from reviewdesk.cli.common import ResultCommand, answer_no, date_option, open_project, show, table

if TYPE_CHECKING:
    from reviewdesk.release.registry import ReleaseSummary

id_argument = click.argument("name", metavar="ID")
scores_option = click.option(
    "--scores",
    type=click.Path(resolve_path=True),
    metavar="FILE",
    help="Another model's scores for production's cases, by case_id.",
)


def since_option(default: str) -> Any:
    return date_option("--since", f"The first day of the production sample, as 2026-03-02. Default: {default}.")


@click.group()
def release() -> None:
    """Make, compare and promote releases: the frozen policies that decide cases."""


@release.command(cls=ResultCommand)
@click.option("--threshold", type=float, required=True, metavar="X", help="The lowest confidence that is accepted.")
@click.option("--temperature", type=float, default=1.0, metavar="T", help="Divides the logits. Default: 1.")
@click.option(
    "--model", type=click.Path(path_type=Path), metavar="FILE", help="A torch.export archive, to score images with."
)
@click.option(
    "--expect",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A table of images with your own scores for them. The model is refused unless it gives the same here.",
)
@click.option("--revision", metavar="R", help="The model's name in your logs' model_revision column.")
@click.option("--fast", is_flag=True, help="Use scaled JPEG decoding, and float16 on a GPU. Logits change slightly.")
@click.option("--selection-score", is_flag=True, help="Confidences come in your logs, on a scale of their own.")
def adopt(root: Path, as_json: bool, **policy: Any) -> None:
    """Record the policy that you already run, and make it active.

    The release is uncertified: nothing is claimed about its risk. It copies [model] and [policy] from the settings,
    and decides new cases from the next run on. Stored decisions stay as they are.

    \b
    Examples:
      reviewdesk release adopt --threshold 0.9
      reviewdesk release adopt --threshold 0.9 --temperature 1.4 --model model.pt2 --expect own-scores.csv
    """
    from reviewdesk.release.adopt import adopt
    from reviewdesk.release.registry import describe

    adopted = adopt(open_project(root), **policy)
    inputs = "images and scored logs" if adopted.has_model else "scored logs only"
    proof = f"{release_text.proof(adopted.manifest.preprocessing_proof)}\n" if adopted.has_model else ""
    show(
        as_json,
        describe(adopted, active=True),
        f"Release {adopted.id} is active, uncertified: threshold {adopted.policy.threshold:g}, temperature "
        f"{adopted.policy.temperature:g}, for {inputs}.\n{proof}Next: reviewdesk run",
    )


@release.command(cls=ResultCommand)
@click.option("--from-production", is_flag=True, help="Certify on reviewed referrals and audits. Needs no split.")
@since_option("the active release's promotion, or the latest open risk incident")
@scores_option
@click.option(
    "--model",
    type=click.Path(resolve_path=True),
    metavar="FILE",
    help="A torch.export archive, to score the labelled images with. Default: use their stored scores.",
)
@click.option(
    "--cases-per-day", type=float, metavar="N", help="Judge the desk on N cases a day. Default: the last 28 days."
)
@click.option("--empirical", is_flag=True, help="Choose on observed risk. The release then has no guarantee.")
@click.option("--revision", metavar="R", help="The model's name in model_revision. Default: the labelled scores'.")
@click.option("--selection-score", is_flag=True, help="The labelled confidences have a scale of their own.")
def build(root: Path, as_json: bool, **options: Any) -> None:
    """Calibrate, choose a threshold, test and package a candidate.

    It uses the populations from `split`, or the production sample, and the limits in [policy] and [desk]. If no
    threshold meets them all, it says why and what would mend that, and exits with status 3. The active release stays
    until you promote another.

    \b
    Examples:
      reviewdesk release build --model model.pt2
      reviewdesk release build --cases-per-day 2000
      reviewdesk release build --from-production
    """
    from reviewdesk.flows.build import run_build

    result = run_build(open_project(root).root, **options)
    show(as_json, result, release_text.built(result))
    if result["conflict"]:
        answer_no()


@release.command("show", cls=ResultCommand, epilog="Example: reviewdesk release show 20260302-5e1f09ab")
@id_argument
def show_(name: str, root: Path, as_json: bool) -> None:
    """Show a release's policy, evidence and history."""
    from reviewdesk.release.show import show_release

    found = show_release(open_project(root), name)
    show(as_json, found, release_text.shown(found))


@release.command(cls=ResultCommand, epilog="Example: reviewdesk release verify 20260302-5e1f09ab")
@id_argument
def verify(name: str, root: Path, as_json: bool) -> None:
    """Check a release's files, and repeat its fixed batch in a clean process.

    It exits with status 3 if the release does not pass.
    """
    from reviewdesk.release import promotion

    promotion.verify(open_project(root), name)
    text = f"Release {name} is whole, and a clean process repeats its decisions."
    show(as_json, {"status": "verified", "release": name}, text)


@release.command(cls=ResultCommand, epilog="Example: reviewdesk release replay 20260302-5e1f09ab")
@click.argument("name", metavar="[ID]", required=False)
@click.option(
    "--model", type=click.Path(resolve_path=True), metavar="FILE", help="Another model, to score images with."
)
@scores_option
@since_option("the last 28 days")
@click.option(
    "--sample",
    type=click.IntRange(min=100),
    default=2000,
    metavar="N",
    help="Score at most N images again, if the model is another. Default: 2000.",
)
def replay(root: Path, as_json: bool, **options: Any) -> None:
    """Compare a release with the active one on the last 28 days: decisions, desk load and risk. Changes nothing.

    With --model or --scores, that model is judged under the thresholds of ID, or else of the active release.
    """
    from reviewdesk.release.replay import replay

    result = replay(open_project(root), **options)
    show(as_json, result, release_text.replayed(result))


@release.command(cls=ResultCommand, epilog="Example: reviewdesk release promote 20260302-5e1f09ab")
@id_argument
def promote(name: str, root: Path, as_json: bool) -> None:
    """Verify a release, and make it active. Stored decisions stay as they are.

    It refuses, with status 3, a release whose risk the production sample shows to be over its target.
    """
    from reviewdesk.release import promotion

    result = promotion.promote(open_project(root), name)
    show(as_json, result, release_text.made_active(result))


@release.command(cls=ResultCommand, epilog="Example: reviewdesk release rollback")
def rollback(root: Path, as_json: bool) -> None:
    """Return to the release that was active before. Each use goes back one more."""
    from reviewdesk.release import promotion

    result = promotion.rollback(open_project(root))
    show(as_json, result, release_text.made_active(result))


@release.command("list", cls=ResultCommand, epilog="Example: reviewdesk release list --json")
def list_(root: Path, as_json: bool) -> None:
    """List the project's releases, oldest first."""
    from reviewdesk.release.registry import list_releases

    whole, damaged = list_releases(open_project(root))
    headers = ("release", "active", "created (UTC)", "certified", "threshold", "temperature", "model", "revision")
    lines = [table(headers, map(_cells, whole))]
    lines += [f"{row['release']}{' (active)' * row['active']}: {row['fault']}" for row in damaged]
    none = "There are no releases. Make one with `reviewdesk release build` or `release adopt --threshold X`."
    show(as_json, [*whole, *damaged], "\n".join(lines) if whole or damaged else none)


def _cells(row: ReleaseSummary) -> list[object]:
    return [
        row["release"],
        "yes" if row["active"] else "",
        row["created_at"][:16].replace("T", " "),
        "yes" if row["certified"] else "no",
        row["threshold"],
        row["temperature"],
        f"{row['decoding']} decoding, {row['precision']}" if row["has_model"] else "none",
        row["model_revision"] or "",
    ]
