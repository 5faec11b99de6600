"""Render synthetic till receipts."""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from random import Random

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Ink = NDArray[np.uint8]  # (height, width): 0 is bare paper, 255 is black

OWNERS = ("Corner", "Harbour", "Station", "Village", "Riverside", "Old Town", "Hilltop", "Market", "North End", "Park")
SHOPS = ("Grocer", "Bakery", "Cafe", "Hardware", "Chemist", "Books", "Garage", "Diner", "Florist", "Kiosk")
STREETS = ("Mill Lane", "High Street", "Bridge Road", "Church Way", "Canal Side", "Orchard Row")
GOODS = (
    *("Apples", "Bread", "Batteries", "Butter", "Candles", "Cheese", "Coffee", "Eggs", "Envelopes", "Flour", "Glue"),
    *("Honey", "Lemons", "Light bulb", "Milk", "Notebook", "Oats", "Olive oil", "Parking", "Pasta", "Pencils", "Rice"),
    *("Sandwich", "Screws", "Soap", "Soup", "Stamps", "Tape", "Tea", "Tomatoes", "Towels", "Water"),
)
SIZES = ("", "", "", "small", "large", "500g", "1kg", "1L", "6 pack")
FAREWELLS = ("Thank you", "Please call again", "Keep this receipt", "Returns within 28 days", "Open every day")


@dataclass(frozen=True)
class Receipt:
    id: str
    views: Sequence[Callable[[], Image.Image]]  # each gives a flat, grey picture of the paper


def made_up(count: int) -> list[Receipt]:
    return [Receipt(f"receipt-{number:05d}", [partial(draw, number)]) for number in range(count)]


def draw(seed: int) -> Image.Image:
    """A receipt with its own shop, goods, type, paper and wear. The same seed gives the same one."""
    rng = Random(seed)
    columns = rng.randint(26, 46)
    glyphs = _glyphs(rng.choice((13, 14, 15)), bold=rng.random() < 0.4)
    name = f"{rng.choice(OWNERS)} {rng.choice(SHOPS)}".upper()
    body = _body(rng, columns)
    if rng.random() < 0.5:
        body = [line.upper() for line in body]
    leading = rng.randint(0, 5)
    text = _typeset(body, glyphs, leading)
    title = _typeset([name.center(columns)], glyphs, leading).repeat(rng.choice((1, 2, 2)), axis=0)
    blocks = [title, text, *([_barcode(rng, text.shape[1])] if rng.random() < 0.5 else [])]
    side = rng.randint(6, 22)
    ink = np.pad(np.vstack(blocks), ((rng.randint(10, 35), rng.randint(10, 35)), (side, side)))
    return _apply_wear(ink, rng)


def _body(rng: Random, columns: int) -> list[str]:
    def priced(words: str, cents: int) -> str:
        return f"{words:<{columns - 8}.{columns - 8}}{cents / 100:>8.2f}"

    rule = rng.choice("-=*. ") * columns
    lines = [
        f"{rng.randint(1, 199)} {rng.choice(STREETS)}".center(columns),
        f"Till {rng.randint(1, 9)}  Sale {rng.randint(1000, 99999)}".center(columns),
        f"{rng.randint(1, 28):02d}/{rng.randint(1, 12):02d}  {rng.randint(7, 21):02d}:{rng.randint(0, 59):02d}",
        rule,
    ]
    total = 0
    for goods in rng.sample(GOODS, rng.randint(2, 20)):
        count, each = rng.choice((1, 1, 1, 2, 3)), rng.randint(45, 1500)
        total += count * each
        lines.append(priced(f"{goods} {rng.choice(SIZES)}", count * each))
        if count > 1:
            lines.append(f"  {count} x {each / 100:.2f}")
    lines += [rule, priced("Total", total), priced("Tax included", total // 11)]
    if rng.random() < 0.5:
        cash = total + -total % 500
        lines += [priced("Cash", cash), priced("Change", cash - total)]
    else:
        lines += [priced("Card", total), f"Approval {rng.randint(100000, 999999)}"]
    return [*lines, rule, *(words.center(columns) for words in rng.sample(FAREWELLS, rng.randint(1, 3)))]


@cache
def _glyphs(size: int, bold: bool) -> Ink:
    """Pillow's default font, made monospaced: (character code, height, width)."""
    font = ImageFont.load_default(size * 3)
    height, width = size + 2, round(size * 0.6)
    glyphs = np.zeros((128, height, width), np.uint8)
    for character in string.ascii_letters + string.digits + string.punctuation:
        cell = Image.new("L", (max(width * 3, round(font.getlength(character)) + 2), height * 3))
        ImageDraw.Draw(cell).text((cell.width / 2, cell.height / 2), character, 255, font, "mm", stroke_width=int(bold))
        glyphs[ord(character)] = np.asarray(cell.resize((width, height), Image.Resampling.LANCZOS))
    return glyphs


def _typeset(lines: list[str], glyphs: Ink, leading: int) -> Ink:
    columns = max(map(len, lines))
    codes = np.array([list(line.ljust(columns).encode()) for line in lines])
    cells = np.pad(glyphs, ((0, 0), (0, leading), (0, 0)))[codes]  # (lines, columns, height, width)
    return cells.transpose(0, 2, 1, 3).reshape(-1, columns * glyphs.shape[2])


def _barcode(rng: Random, width: int) -> Ink:
    bars = np.array(rng.choices((0, 255), k=width // 3), np.uint8).repeat(2)
    return np.pad(np.tile(bars, (rng.randint(18, 40), 1)), ((8, 0), (width // 6, width - width // 6 - len(bars))))


def _apply_wear(ink: Ink, rng: Random) -> Image.Image:
    """The ink on paper, faded in stripes by the print head, and creased where it was folded."""
    height, width = ink.shape
    stripes = np.interp(np.arange(width), np.linspace(0, width, 8), [rng.uniform(0.6, 1) for _ in range(8)])
    paper = np.full((height, 1), rng.uniform(232, 252), np.float32)
    for _ in range(rng.randint(0, 2)):
        fold = rng.randrange(height)
        paper[fold : fold + 12, 0] -= np.linspace(rng.uniform(10, 35), 0, 12)[: height - fold]
    darkness = (stripes * rng.triangular(0.2, 1, 0.9) / 255).astype(np.float32)
    return Image.fromarray((paper * (1 - ink * darkness)).astype(np.uint8))
