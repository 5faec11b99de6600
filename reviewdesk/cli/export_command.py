"""`export`: the warehouse as one file."""

from datetime import date
from pathlib import Path

import click

from reviewdesk.cli.common import ResultCommand, date_option, open_project, show
from reviewdesk.wording import counted, listed


@click.command(cls=ResultCommand, epilog="Example: reviewdesk export march.duckdb --since 2026-03-01")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@date_option(
    "--since", "Keep only the days from DATE on, in every table that has a `day` column. The other tables stay whole."
)
def export(file: Path, since: date | None, root: Path, as_json: bool) -> None:
    """Write the warehouse, with its cases, as one DuckDB file that needs nothing else.

    FILE appears only once it is complete. It may replace an earlier export, and no other file.
    """
    from reviewdesk.warehouse.exporting import export_warehouse

    done = export_warehouse(open_project(root), file, since)
    lines = [f"Wrote {done['file']}: {counted(done['cases'], 'case')}, {done['bytes'] / 1e6:,.1f} MB."]
    if since:
        lines.append(f"Only the days from {done['since']}: {listed(done['cut'])}.")
        lines.append(f"Whole, with what they say of earlier days: {listed(done['whole'])}.")
    show(as_json, done, "\n".join(lines))
