"""Spends a stage's tokens on the examples that an earlier stage still gets wrong.

Reading a window with the int8 model costs about a sixth of training on it.
"""

import math
from random import Random

from .mix import Unit, size
from .runtime import Scorer, on_every_core

# The floor keeps easy examples in view, and the cap keeps wrong labels from taking over.
_FLOOR = 0.03
_CAP = 0.35


def _error(unit: Unit, scorer: Scorer) -> float:
    margins = (
        max(scorer.window(w.ids, e.channel) for w in e.windows) * (1 if e.attack else -1)
        for e in unit
    )
    return 1 / (1 + math.exp(min(margins)))


def instructive(units: list[Unit], scorer: Scorer, tokens: int, rng: Random) -> list[Unit]:
    """Samples about `tokens` tokens of units, each with a weight that grows with its error."""
    errors = on_every_core(lambda unit: _error(unit, scorer), units)
    keys = [rng.expovariate(_FLOOR + min(_CAP, error)) for error in errors]
    kept = []
    for index in sorted(range(len(units)), key=keys.__getitem__):
        if tokens <= 0:
            break
        kept.append(units[index])
        tokens -= size(units[index])
    rng.shuffle(kept)
    return kept
