"""Text files: their encoding, and what else one pass over their bytes can tell."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import IO

import chardet

from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_LINE_BYTES, MIB
from reviewdesk.inbox.readers.source import Hints

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
WESTERN = "cp1252"
LATIN = (WESTERN, "cp1250", "cp1254")
NON_LATIN = ("cp1251", "cp932", "koi8-r", "cp1253", "cp1255", "cp1256", "gb18030", "big5hkscs", "cp949", "euc_jis_2004")
RELIABLE = {WESTERN: "Windows-1252", "cp1251": "Windows-1251", "cp932": "Shift-JIS"}  # other guesses need the setting
WESTERN_PRIOR = 1.35  # on a few Spanish names, chardet leans to Central European by up to this factor
NOISE = 0.005  # chardet's confidence in a letter or a few symbols, which are taken to be Western
# Spellings that no Western language has. Central European and Turkish names give them when read as Windows-1252.
NOT_WESTERN = re.compile(
    r"""
    [£¥¯³¹¼¾ªº](?-i:[a-zà-ÿ]) | [a-z]{3}[³¹¾º] | [a-z]¿  # £ódz, Pawe³, Ro¿ek
    | [a-z]ñ(?![aeiouáéíóú]) | œ(?![iu]) | ã(?![eios]|\b) | õ\b  # Gdañsk, Wiœniewski, Bãlan, Gergõ
    | [ìù][a-zà-ÿ] | [aouá]ò | [aeiouáí][øæ] | [aeoáí]è\b  # Tùma, Soòa, Jiøí, Petroviæ, Kovaè
    | è[aeiouáíkè] | ê[bdkz] | \bæm  # Èuk, Dêbski, Æmiel
    | \bð | ^(?!.*[áéíóú]).*[ðþ]  # Ðuro, Uður; Icelandic has these letters too, and acute accents with them
    """,
    re.I | re.X,
)
KANJI = re.compile(rb"([\x88-\x9f].){2,}")  # in Shift-JIS; as Windows-1252, every other byte would be a symbol
NON_ASCII_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*[\x80-\xff][@-~\x80-\xff]*")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    longest_line: int
    has_backslash: bool

    @classmethod
    def scan(cls, path: Path, hints: Hints) -> "TextFile":
        """Measure the file in one pass. The encoding is detected from the first block that is not plain ASCII."""
        sample, line, longest, has_backslash = b"", 0, 0, False
        for block, following in pairwise(chain(_blocks(path), [b""])):
            if not sample or (not block.isascii() and sample[:MIB].isascii()):
                sample = block + following[:3]  # complete a multi-byte character
            has_backslash = has_backslash or b"\\" in block
            # Only a line that spans blocks can be too long.
            ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
            line += min(ends, default=len(block))
            longest = max(longest, line)
            if ends:
                line = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))
        return cls(path, _encoding(sample, hints), longest, has_backslash)

    def open(self, newline: str | None = None) -> IO[str]:
        return self.path.open(encoding=self.encoding, newline=newline)

    def start(self) -> str:
        """The first megabyte or so, without leading space. Empty if the file is blank."""
        with self.open() as file:
            return next(filter(None, (block.lstrip("\ufeff \t\n") for block in iter(lambda: file.read(MIB), ""))), "")

    def check_lines(self) -> None:
        if self.longest_line > MAX_LINE_BYTES:
            raise Refused(f"it has a line of over {MAX_LINE_BYTES // MIB} MiB. Write one row a line, without images.")


def _encoding(sample: bytes, hints: Hints) -> str:
    """Unicode shows itself, so it wins over the `encoding` setting: one folder can hold files of both kinds."""
    found = chardet.detect(sample, max_bytes=2 * MIB, include_encodings=(*UNICODE, WESTERN), compat_names=False)
    if found["encoding"] in UNICODE and b"\x1b$" not in sample:  # ISO 2022 looks like ASCII
        return found["encoding"]
    if hints.options.encoding:
        return hints.options.encoding
    if sample.isascii() or b"\0" in sample:  # text with many control characters, or no text at all
        return "utf-8"
    guess = _legacy_encoding(sample)
    if guess not in RELIABLE:
        advice = hints.advice(f'encoding = "{guess}"', 'save it as "CSV UTF-8"')
        raise Refused(f"it is not UTF-8, and its encoding is not certain: it looks like {guess}. {advice}")
    log.warning("%s is read as %s. If that is wrong, set `encoding`, or save it as UTF-8.", hints.name, RELIABLE[guess])
    return guess


def _legacy_encoding(sample: bytes) -> str:
    """chardet sees only the distinct words that are not ASCII, since a table's ids and numbers would drown them."""
    words = list(dict.fromkeys(NON_ASCII_WORD.findall(sample)))[:2000]
    text = b" %b " % b" ".join(words)
    # Accents stand alone among ASCII letters. In other scripts, at least every other byte is not ASCII.
    dense = sum(high for word in words if (high := sum(byte > 127 for byte in word)) > 1)
    is_dense = dense > 2 and 2 * dense >= sum(map(len, words))
    candidates = LATIN + (NON_LATIN if is_dense or all(map(KANJI.fullmatch, words)) else ())
    guesses = chardet.detect_all(text, ignore_threshold=True, include_encodings=candidates, compat_names=False)
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses if guess["encoding"]}
    western = scores.get(WESTERN, 0) * WESTERN_PRIOR + (NOISE if dense < 4 else 0)
    as_western = text.decode(WESTERN, "replace")
    rivals = {name: score for name, score in scores.items() if text.decode(name, "replace") != as_western}
    best = max(rivals, key=rivals.__getitem__, default=WESTERN)
    return best if NOT_WESTERN.search(as_western) or rivals.get(best, 0) > western else WESTERN


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(MIB):
            yield block
