"""The SQL: `<table>.sql` for each published table, `steps/` for what they share, and `macros/`."""

from pathlib import Path

FOLDER = Path(__file__).parent


def text(name: str) -> str:
    return (FOLDER / f"{name}.sql").read_text("utf-8")


def names(folder: str = "") -> list[str]:
    return sorted(path.stem for path in (FOLDER / folder).glob("*.sql"))
