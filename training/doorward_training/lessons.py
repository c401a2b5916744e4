"""Turns examples and harmless traffic into the arrays that the skim learns from."""

import numpy as np
from numpy.typing import NDArray

from .corpus import CHANNELS
from .mix import Unit
from .skim import Lessons
from .traffic import Traffic, padded


def from_units(units: list[Unit]) -> Lessons:
    """Leaves out attacks of several windows, since it is not known which of them is the attack."""
    examples = [e for unit in units for e in unit if len(e.windows) == 1]
    ids = padded([e.windows[0].ids for e in examples])
    planted = np.zeros(ids.shape, np.bool_)
    for row, example in zip(planted, examples, strict=True):
        row[example.windows[0].planted] = True
    channel = np.array([CHANNELS.index(e.channel) for e in examples], np.int32)
    return Lessons(ids, channel, np.array([e.attack for e in examples], np.float32), planted)


def from_traffic(traffic: Traffic, chosen: NDArray[np.int64]) -> Lessons:
    ids = traffic.ids[chosen]
    nothing = np.zeros(len(ids), np.float32)
    return Lessons(ids, traffic.channel[chosen], nothing, np.zeros(ids.shape, np.bool_))


def joined(*parts: Lessons) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))
