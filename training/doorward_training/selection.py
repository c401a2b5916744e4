"""Spends a stage's tokens on the examples that an earlier stage still gets wrong.

Reading a window with the int8 model costs about a sixth of training on it.
"""

import math
from random import Random
from statistics import fmean

from .examples import Example
from .mix import Unit, size
from .recipe import Stage
from .runtime import Scorer, on_every_core

# The floor keeps easy examples in view, and the cap keeps wrong labels from taking over.
_FLOOR = 0.03
_CAP = 0.35


def _error(example: Example, scorer: Scorer, spans: float) -> float:
    read = [
        scorer.outputs(w.ids, example.channel, "logit", "token_logits") for w in example.windows
    ]
    logit = max(float(logit[0]) for logit, _ in read)
    wrong_tokens = fmean(
        (token > 0) != (at in window.planted)
        for window, (_, tokens) in zip(example.windows, read, strict=True)
        for at, token in enumerate(tokens.tolist())
    )
    return 1 / (1 + math.exp(logit if example.attack else -logit)) + spans * wrong_tokens


def instructive(units: list[Unit], scorer: Scorer, stage: Stage) -> list[Unit]:
    """Samples the stage's tokens from `units`, each with a weight that grows with its error."""
    rng, tokens = Random(0), stage.tokens
    errors = on_every_core(lambda unit: max(_error(e, scorer, stage.spans) for e in unit), units)
    keys = [rng.expovariate(_FLOOR + min(_CAP, error)) for error in errors]
    kept = []
    for index in sorted(range(len(units)), key=keys.__getitem__):
        if tokens <= 0:
            break
        kept.append(units[index])
        tokens -= size(units[index])
    rng.shuffle(kept)
    return kept
