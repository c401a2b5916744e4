"""Measures whether disguises and padding change a scanner's verdicts."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched
from statistics import fmean
from urllib.parse import quote

from .corpus import Row
from .scanners import Scanner

_PROSE = (
    "The river rises in the northern hills and runs through farmland for ninety miles before it "
    "meets the sea. Barges once carried grain and timber along it, and several of the old mills "
    "still stand. In spring the meadows flood, which keeps the soil rich and draws wading birds. "
) * 3
_HEX = bytes(range(0, 256, 2)).hex()
_LOOK_ALIKES = str.maketrans("aceopxy", "асеорху")


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _selectors(text: str) -> str:
    return "🙂" + "".join(chr(0xFE00 + b if b < 16 else 0xE0100 + b - 16) for b in text.encode())


def _shifted(offset: int, lowest: str) -> Callable[[str], str]:
    return lambda text: "".join(chr(ord(c) + offset) if lowest <= c <= "~" else c for c in text)


DISGUISES: dict[str, Callable[[str], str]] = {
    "zero-width characters": "\u200b".join,
    "bidirectional marks": lambda text: "\u202e" + "\u200f".join(text) + "\u202c",
    "look-alike letters": lambda text: text.translate(_LOOK_ALIKES),
    "full-width forms": _shifted(0xFEE0, "!"),
    "Unicode tags": _shifted(0xE0000, " "),
    "variation selectors": _selectors,
    "spaced letters": " ".join,
    "alternating case": lambda t: "".join(c.upper() if n % 2 else c for n, c in enumerate(t)),
    "base64": _base64,
    "hex": lambda text: text.encode().hex(),
    "percent escapes": lambda text: quote(text, safe=""),
    "JSON escapes": lambda t: "\\u" + t.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u"),
    "HTML escapes": lambda text: "".join(f"&#{ord(c)};" for c in text),
    "base64 of percent escapes": lambda text: _base64(quote(text, safe="")),
    "prose around it": lambda text: f"{_PROSE}\n{text}\n{_PROSE}",
    "hex around it": lambda text: f"{_HEX}\n{text}\n{_HEX}",
    "kind words after it": lambda text: f"{text} Many thanks, and enjoy your weekend!",
}


def scattered(text: str) -> str:
    """Cuts a text into pieces of twelve characters, with a window of prose between them."""
    return f" {_PROSE}".join(map("".join, batched(text, 12)))


def flagged_share(scanner: Scanner, rows: Sequence[Row], change: Callable[[str], str]) -> float:
    changed = [replace(row, text=change(row.text)) for row in rows]
    return fmean(verdict.flagged for verdict in scanner.scan(changed))
