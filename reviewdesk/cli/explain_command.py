"""`reviewdesk explain`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewdesk.cli.common import ResultCommand, answer_no, open_project, show, table
from reviewdesk.explain.protocol import BASELINES, SOURCES, TARGETS, Protocol

if TYPE_CHECKING:
    from reviewdesk.explain.findings import Explanation
    from reviewdesk.stats.occlusion_effects import Effect

LISTED = 12  # the most untested classes to print; `--json` has them all


def _count_option(name: str, meaning: str) -> Callable[[Any], Any]:
    default = getattr(Protocol, name)
    return click.option(f"--{name}", default=default, metavar="N", help=f"{meaning} Default: {default:,}.")


@click.command(cls=ResultCommand)
@click.option("--release", metavar="ID", help="The release to test. Default: the active one.")
@click.option("--source", type=click.Choice(SOURCES), help="Whose labelled cases. Default: the first with images.")
@_count_option("right", "Confident right cases of each class.")
@_count_option("wrong", "Confident wrong cases of each class.")
@_count_option("screen", "Images to score in search of those.")
@click.option(
    "--patch", type=int, metavar="PIXELS", help="Side of the sliding patch. Default: 1/40 of the input's area."
)
@click.option("--stride", type=int, metavar="PIXELS", help="Step of the patch. Default: half of its side.")
@click.option(
    "--target",
    type=click.Choice(TARGETS),
    help="The logit of the predicted class, or of the true one, or the predicted class's log odds. "
    "Default: predicted, or margin if a logit never moves.",
)
@click.option(
    "--baselines",
    default=",".join(Protocol.baselines),
    callback=lambda _context, _option, text: tuple(name.strip().lower() for name in text.split(",")),
    metavar="A,B",
    help=f"What replaces a region: two of {', '.join(BASELINES)}. Default: {','.join(Protocol.baselines)}.",
)
@click.option("--blur-radius", type=float, metavar="PIXELS", help="Of the blur baseline. Default: 1/40 of a mean side.")
@_count_option("backgrounds", "Background regions to compare with each defect.")
@_count_option("draws", "Sets of random weights, divided among the cases.")
@_count_option("seed", "Seeds the sample and the random weights.")
@_count_option("budget", "The most forward passes, each of one image.")
def explain(root: Path, as_json: bool, release: str | None, **protocol: Any) -> None:
    """Test whether a release's model looks at the defect: the occlusion test.

    It hides labelled defects and like background regions, makes heat maps with the model's weights and with random
    ones, and writes a page. The verdict is supported, inconclusive or not_supported (exit status 3).

    \b
    Examples:
      reviewdesk explain
      reviewdesk explain --source production --budget 5000 --json
    """
    from reviewdesk.flows.explain import run_explain

    result = run_explain(open_project(root).root, release, Protocol(**protocol))
    show(as_json, asdict(result), "\n\n".join("\n".join(lines) for lines in _paragraphs(result, root) if lines))
    if result.verdict == "not_supported":
        answer_no()


def _paragraphs(result: "Explanation", root: Path) -> list[list[str]]:
    protocol, sample, untested = result.protocol, result.sample, list(result.untested_classes.items())
    headers = ("class", "outcome", "cases", "baseline", "defect", "background", "excess", "95% interval", "alters")
    return [
        [f"Release {result.release}: {result.verdict}.", result.reason],
        [table(headers, map(_cells, result.effects))] if result.effects else [],
        [*result.disagreements, *(f"Class {label}: {why}." for label, why in untested[:LISTED]), *result.notes],
        [
            f"{sample.right:,} right and {sample.wrong:,} wrong cases from {protocol.source}, in "
            f"{result.forward_passes:,} forward passes. Patch {protocol.patch}, stride {protocol.stride}, "
            f"target {protocol.target}, baselines {' and '.join(protocol.baselines)}, seed {protocol.seed}.",
            f"Report: {root / result.report}",
        ],
    ]


def _cells(effect: "Effect") -> list[Any]:
    return [
        effect.label,
        "right" if effect.right else "wrong",
        effect.cases,
        effect.baseline,
        *(float(f"{mean:.3g}") for mean in (effect.defect_effect, effect.background_effect, effect.excess)),
        None if effect.low is None else f"{effect.low:.3g} to {effect.high:.3g}",
        "yes" if effect.alters else "no",
    ]
