"""The SQL, one SELECT a file.

`<table>.sql` is a published table. `steps/` are worked out anew by each run. `sums/` add up by day, and are kept from
run to run so that a table over all days need not read their cases. A run replaces a sum's rows by its first column.
`queries/` are for commands, and `macros/` for all.
"""

from pathlib import Path

FOLDER = Path(__file__).parent


def text(name: str) -> str:
    return (FOLDER / f"{name}.sql").read_text("utf-8")


def names(folder: str = "") -> list[str]:
    return sorted(path.stem for path in (FOLDER / folder).glob("*.sql"))
