"""The `erase` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.common import ResultCommand, open_project, show
from reviewdesk.errors import UsageError
from reviewdesk.wording import counted, printable

if TYPE_CHECKING:
    from reviewdesk.erasure.erase import ErasureResult

LISTED = 200


@click.command(cls=ResultCommand, epilog="""Example: reviewdesk erase --where "customer = 'c-17'" --yes""")
@click.option(
    "--cases",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The ids: one a line, or a table with a case_id column.",
)
@click.option("--where", metavar="SQL", help="A condition on the columns of `cases`.")
@click.option("--yes", is_flag=True, help="Erase them. Without it, the command only says what would go.")
def erase(cases: Path | None, where: str | None, yes: bool, root: Path, as_json: bool) -> None:
    """Remove who some cases were, and keep their figures.

    They lose their ids, image paths, slice values and free text, wherever reviewdesk stores them. This cannot be
    undone. Your own files are listed, and never changed.
    """
    if (cases is None) == (where is None):
        raise UsageError("Give either --cases FILE or --where SQL, to say which cases to erase.")
    from reviewdesk.erasure import erase as erasure

    result = erasure.erase(open_project(root), cases, where, confirmed=yes)
    show(as_json, result, "\n".join(_lines(result)))
    for problem in result["problems"]:
        click.echo(printable(problem), err=True)
    if result["problems"]:
        click.get_current_context().exit(1)


def _lines(result: "ErasureResult") -> list[str]:
    verb = {"planned": "Would erase", "erased": "Erased"}.get(result["status"])
    lines = [f"{verb} {counted(result['cases'], 'case')}." if verb else "There is no case to erase."]
    if result["received"]:
        lines.append(f"  Received: {' to '.join(dict.fromkeys(result['received']))}")
    counts = {
        "Their rows in the lake, labels included": result["rows"],
        "Labelled cases among them, whose images `train` and `release build --model` lose": result["labelled_cases"],
        "Other captures of their receipts, which stay and lose only receipt_id": result["other_captures"],
        "Bad rows, messages and notes that mention them": result["texts"],
        "Erased earlier": result["already_erased"],
    }
    lines += [f"  {name}: {count:,}" for name, count in counts.items() if count]
    lines += _listed("Holds that lose their slice value, and so hold no new case", list(map(str, result["holds"])))
    lines += _listed("Ids that match nothing", result["unmatched"])
    lines += _listed("Your input files that still hold these cases", result["files"])
    lines += _listed("Your images of them", result["images"])
    if verb:
        lines.append(
            "reviewdesk never changes your files. They are yours to clear, and so are files that no run has stored, "
            "backups, exports and old versions in a bucket."
        )
    if result["status"] == "planned":
        lines.append("Nothing was changed. Add --yes to erase them, which cannot be undone.")
    return lines


def _listed(title: str, names: list[str]) -> list[str]:
    more = [f"  and {len(names) - LISTED:,} more, which --json lists"] if len(names) > LISTED else []
    return [f"{title} ({len(names):,}):", *(f"  {name}" for name in names[:LISTED]), *more] if names else []
