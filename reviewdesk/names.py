"""Normalise users' names for comparison."""

import re
import unicodedata

CANNOT_JUDGE = "cannot judge"  # a reviewer's answer that names no class


def fold(name: str) -> str:
    """Normalise a header or class name, so that `Cut-off`, `cut off` and `cut_off` are equal."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "", unicodedata.normalize("NFC", name).strip().casefold())


def plain_name(name: str) -> str:
    """Normalise a device's name as the SQL macro of this name does, which lower-cases each letter on its own."""
    return unicodedata.normalize("NFC", "".join(letter.lower()[0] for letter in name.strip()))
