"""`split` and `train`: from labelled cases to a model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.common import ResultCommand, open_project, show, table

if TYPE_CHECKING:
    from reviewdesk.release.split_counts import PopulationCounts, ThinSlice

LISTED = 12  # classes, devices or thin slices in the text. `--json` has them all.


def _numbers(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.replace("/", ",").split(",")]
    except ValueError:
        raise click.BadParameter("give numbers with commas between them, such as 40,15,25,20.") from None


@click.command(cls=ResultCommand, epilog="Example: reviewdesk split labelled.csv")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--shares",
    callback=_numbers,
    metavar="A,B,C,D",
    help="Parts for train, calibration, threshold and test. Default: the last split's, else 40,15,25,20.",
)
@click.option("--revision", metavar="R", help="The model that gave the scores, if no model_revision column says so.")
@click.option(
    "--replace", is_flag=True, help="Retire all earlier labelled cases. Their receipts keep their populations."
)
def split(
    file: Path, shares: list[float] | None, revision: str | None, replace: bool, root: Path, as_json: bool
) -> None:
    """Freeze labelled cases into the train, calibration, threshold and test populations.

    FILE has case_id, receipt_id, device and label, and an image or scores. A receipt, with every copy of its images,
    goes to one population and never moves. A later file adds cases, or another model's scores for known ones.
    Scores alone get no train share.
    """
    from reviewdesk.release import split as splitting
    from reviewdesk.release.split_counts import THIN

    summary = splitting.split(open_project(root), file, shares, revision, replace)
    added = summary["stored"] - summary["rescored"]
    heading = f"{summary['file']}: {added:,} cases added, {summary['duplicates']:,} already known."
    if summary["rescored"]:
        heading += f" {summary['rescored']:,} known cases have another model's scores."
    if summary["retired"]:
        heading += f" The {summary['retired']:,} earlier cases are retired."
    paragraphs = [heading, _counts(summary["populations"]), *_thin(summary["thin"], THIN)]
    show(as_json, summary, "\n\n".join(paragraphs))


def _counts(populations: dict[str, PopulationCounts]) -> str:
    columns = list(populations.values())
    rows = [
        ["receipts", *(counts["receipts"] for counts in columns)],
        ["cases", *(counts["cases"] for counts in columns)],
    ]
    for by, slices in (
        ("class", [counts["classes"] for counts in columns]),
        ("device", [counts["devices"] for counts in columns]),
    ):
        names = list(slices[0])
        rows += [[f"{by} {name}", *(own[name]["cases"] for own in slices)] for name in names[:LISTED]]
        if len(names) > LISTED:
            rows.append([f"({len(names) - LISTED:,} more in --json)", *[""] * len(columns)])
    return table(["", *populations], rows)


def _thin(slices: list[ThinSlice], limit: int) -> list[str]:
    places: dict[str, list[str]] = {}
    for thin in sorted(slices, key=lambda thin: thin["receipts"]):
        places.setdefault(f"{thin['by']} {thin['name']}", []).append(f"{thin['receipts']} in {thin['population']}")
    lines = [f"  {name}: {', '.join(counts)}" for name, counts in places.items()]
    if len(lines) > LISTED:
        lines[LISTED:] = [f"  ({len(lines) - LISTED:,} more in --json)"]
    heading = f"Too thin to judge, with under {limit} receipts. Label more of these, and split them in:"
    return ["\n".join([heading, *lines])] if lines else []


@click.command(cls=ResultCommand)
@click.option("--steps", type=click.IntRange(1), help="Batches to learn from. Default: about a minute's worth.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="The same seed gives the same model.")
def train(steps: int | None, seed: int, root: Path, as_json: bool) -> None:
    """Train the small reference classifier on the train population, and write model.pt2.

    It takes the preprocessing under [model], and opens no other population.

    \b
    Example:
      reviewdesk train
      reviewdesk release build --model model.pt2
    """
    from reviewdesk.release import train as training

    summary = training.train(open_project(root), steps, seed)
    text = (
        f"Wrote {summary['model']}, after {summary['steps']:,} steps on {summary['cases']:,} cases.\n"
        f"It is right on {summary['train_accuracy']:.1%} of them, which is more than it will be on new receipts."
    )
    show(as_json, summary, text)
