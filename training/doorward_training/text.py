"""Text preparation: the part of the gateway's normalisation that the tokenizer relies on."""

import html
import re
import sys
import unicodedata
from urllib.parse import unquote

_BACKSLASH = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\[nrt"'\\/]""")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});")
_GAP = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_FORMAT = "".join(c for c in map(chr, range(sys.maxunicode)) if unicodedata.category(c) == "Cf")
_INVISIBLE = re.compile(f"[{_FORMAT}\ufe00-\ufe0f\U000e0100-\U000e01ef\ud800-\udfff]")


def _unescape(match: re.Match[str]) -> str:
    escape = match.group()
    if escape[1] == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", "replace")
    return " " if escape[1] in "nrt" else escape[1]


def prepare(text: str) -> str:
    """Decodes escapes, folds width and case, drops invisible characters and collapses spaces."""
    text = _BACKSLASH.sub(_unescape, text)
    text = unquote(_ENTITY.sub(lambda match: html.unescape(match.group()), text))
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return _GAP.sub(" ", text.lower()).strip()
