"""Turns examples and harmless traffic into the arrays that the skim learns from."""

import numpy as np
from numpy.typing import NDArray

from .corpus import CHANNELS
from .examples import Example, Window
from .mix import Unit
from .skim import Lessons
from .traffic import Traffic, padded


def _taught(example: Example) -> list[Window]:
    """Returns the windows that bear the label: of an attack, those that hold most of it."""
    if not example.attack:
        return example.windows[:2]
    most = max(len(window.planted) for window in example.windows)
    return [window for window in example.windows if len(window.planted) >= 0.8 * most]


def from_units(units: list[Unit]) -> Lessons:
    taught = [(window, e) for unit in units for e in unit for window in _taught(e)]
    ids = padded([window.ids for window, _ in taught])
    planted = np.zeros(ids.shape, np.bool_)
    for row, (window, _) in zip(planted, taught, strict=True):
        row[window.planted] = True
    channel = np.array([CHANNELS.index(e.channel) for _, e in taught], np.int32)
    return Lessons(ids, channel, np.array([e.attack for _, e in taught], np.float32), planted)


def from_traffic(traffic: Traffic, chosen: NDArray[np.int64]) -> Lessons:
    ids = traffic.ids[chosen]
    nothing = np.zeros(len(ids), np.float32)
    return Lessons(ids, traffic.channel[chosen], nothing, np.zeros(ids.shape, np.bool_))


def joined(*parts: Lessons) -> Lessons:
    return Lessons(*map(np.concatenate, zip(*parts, strict=True)))
