"""Cuts token ids into the overlapping, content-anchored windows that the encoder reads."""

from collections.abc import Sequence

START, PAD, END, UNKNOWN = range(4)
WIDTH = 126
OVERLAP = 32
SHORTEST_STEP = 56
LONGEST_STEP = WIDTH - OVERLAP


def _anchor(before: int, after: int) -> int:
    return ((before * 0x9E3779B1 + after) * 0x85EBCA6B) & 0xFFFFFFFF


def bounds(ids: Sequence[int]) -> list[tuple[int, int]]:
    """Returns each window's start and end. Cuts depend on nearby ids only, so edits stay local."""
    found = []
    start = 0
    while len(ids) - start > WIDTH:
        latest_first = range(start + LONGEST_STEP, start + SHORTEST_STEP - 1, -1)
        cut = min(latest_first, key=lambda p: _anchor(ids[p - 1], ids[p]))
        found.append((start, cut + OVERLAP))
        start = cut
    return [*found, (start, len(ids))]


def windows(ids: Sequence[int]) -> list[list[int]]:
    """Returns the windows of a text, each between the start and end marks."""
    return [[START, *ids[start:end], END] for start, end in bounds(ids)]
