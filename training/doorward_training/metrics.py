"""Ranking measures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def roc(attacks: Sequence[float], harmless: Sequence[float]) -> tuple[Floats, Floats]:
    """Returns the false-alarm rate and the recall at every threshold, from strict to lax."""
    thresholds = np.append(np.inf, np.unique([*attacks, *harmless])[::-1])

    def reaching(scores: Sequence[float]) -> Floats:
        return 1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)

    return reaching(harmless), reaching(attacks)


def auc(attacks: Sequence[float], harmless: Sequence[float]) -> float:
    false_alarms, recall = roc(attacks, harmless)
    return float(np.trapezoid(recall, false_alarms))


def recall_at(limit: float, attacks: Sequence[float], harmless: Sequence[float]) -> float:
    """Returns the best recall with a false-alarm rate of at most `limit`."""
    false_alarms, recall = roc(attacks, harmless)
    return float(recall[false_alarms <= limit].max())
