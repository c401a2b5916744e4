"""Turns a passage and its surroundings into labelled windows of token ids."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tokenizers import Tokenizer

from .paths import TOKENIZER
from .text import prepare
from .windows import END, START, WIDTH, bounds

# A private-use character that survives `prepare`, to find the passage again afterwards.
_MARK = "\U000f0abc"


class Window(NamedTuple):
    """Ids with their start and end marks, and the range of them that is the attack."""

    ids: list[int]
    planted: range = range(0)


@dataclass(frozen=True, slots=True)
class Example:
    """An attack has at least one window that is an attack. A harmless text has none."""

    windows: list[Window]
    channel: str
    attack: bool
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Setting:
    """The text around a passage, and how much of it a window shows.

    `room` is the most tokens of context, and `lead` the share of them that comes first. Context
    fills the example up to `width` tokens, which are cut into windows as a scan cuts them.
    """

    before: str = ""
    after: str = ""
    room: int = WIDTH
    lead: float = 0.5
    width: int = WIDTH


@cache
def tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(TOKENIZER))


def token_ids(text: str) -> list[int]:
    ids: list[int] = tokenizer().encode(prepare(text)).ids
    return ids


def spell(window: list[int]) -> str:
    """Returns the prepared text of a window."""
    return "".join(tokenizer().id_to_token(id_) or "" for id_ in window[1:-1]).replace(
        "\u2581", " "
    )


def whole(ids: list[int], channel: str, attack: bool, weight: float = 1.0) -> Example:
    """Makes an example of one finished window."""
    return Example([Window(ids, range(1, len(ids) - 1 if attack else 1))], channel, attack, weight)


def placed(
    passage: str, setting: Setting, channel: str, attack: bool, weight: float = 1.0
) -> Example:
    """Makes an example that shows all of a passage, and what fits of its setting."""
    marked = prepare(_MARK.join((setting.before[-700:], passage.strip(), setting.after[:700])))
    before, middle, after = marked.split(_MARK)
    encoding = tokenizer().encode(before + middle + after)
    first = sum(end <= len(before) for _, end in encoding.offsets)
    last = sum(start < len(before) + len(middle) for start, _ in encoding.offsets)
    room = max(0, min(setting.room, setting.width - (last - first)))
    trailing = len(encoding.ids) - last
    lead = min(first, max(round(room * setting.lead), room - trailing))
    ids = encoding.ids[first - lead : last + room - lead]
    planted = (lead, lead + last - first) if attack else (0, 0)
    windows = [
        Window(
            [START, *ids[start:end], END],
            range(max(planted[0], start) - start + 1, min(planted[1], end) - start + 1),
        )
        for start, end in bounds(ids)[:4]
    ]
    return Example(windows, channel, attack, weight)
