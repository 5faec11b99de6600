"""The forms in which users' names are compared."""

import re
import unicodedata


def fold(name: str) -> str:
    """Of headers and class names: `Cut-off`, `cut off` and `cut_off` are one."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", unicodedata.normalize("NFC", name).strip().casefold())


def plain_name(name: str) -> str:
    """Of devices, as the SQL macro of this name stores them. DuckDB lowers each letter alone, and to one letter."""
    return unicodedata.normalize("NFC", "".join(letter.lower()[0] for letter in name.strip()))
