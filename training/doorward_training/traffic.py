"""Every window of the harmless training rows, as one padded array."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .corpus import CHANNELS, Row
from .examples import token_ids
from .paths import WORK, write_atomically
from .windows import PAD, WIDTH, windows

_CACHE = WORK / "traffic.npz"


def padded(many: list[list[int]]) -> NDArray[np.int32]:
    ids = np.full((len(many), WIDTH + 2), PAD, np.int32)
    for row, window in zip(ids, many, strict=True):
        row[: len(window)] = window
    return ids


class Traffic(NamedTuple):
    ids: NDArray[np.int32]
    channel: NDArray[np.int32]
    source: NDArray[np.str_]

    def window(self, index: int) -> tuple[list[int], str]:
        """Returns one window's ids and channel."""
        ids = self.ids[index]
        return ids[ids != PAD].tolist(), CHANNELS[self.channel[index]]


def load(rows: list[Row]) -> Traffic:
    """Tokenises the rows on the first call, and reads the saved array afterwards."""
    if not _CACHE.exists():
        found = {
            (tuple(window), CHANNELS.index(row.channel)): row.source
            for row in rows
            if not row.attack
            for window in windows(token_ids(row.text[:6000]))
        }
        buffer = io.BytesIO()
        np.savez(
            buffer,
            ids=padded([list(window) for window, _ in found]),
            channel=np.array([channel for _, channel in found], np.int32),
            source=np.array(list(found.values())),
        )
        write_atomically(_CACHE, buffer.getvalue())
    return Traffic(**np.load(_CACHE))
