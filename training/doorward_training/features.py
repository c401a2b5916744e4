"""Keeps the encoder's `features` in the space of the released models.

Users' adapters store features and no text, so they carry over only if the space stays put.
"""

import hashlib
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .examples import Example
from .paths import REPOSITORY, WORK, write_atomically
from .runtime import Scorer, on_every_core

# Each earlier release's `encoder.onnx`, as a blob in this repository's history.
RELEASED = {
    "doorward-minilm-1": "b538a3e7a600cfcfdddad0d4d57960bb7b967966",
    "doorward-minilm-2": "764ae8862a78d3f11ee5e2ca4248bdcd2b9bc032",
    "doorward-minilm-3": "4e7f6a07b4653b533e09299b268a17b53455b4be",
}
FITTED_WINDOWS = 7_000
CHECKED_WINDOWS = 500
RIDGE = 50.0

Matrix = NDArray[np.float32]


class Projection(NamedTuple):
    """Adds `(states - centre) @ weight + bias` to the features, which are the first states. Kept
    apart from the identity, the small weights survive being stored as int8."""

    weight: Matrix
    centre: Matrix
    bias: Matrix


def _released() -> list[Path]:
    paths = {WORK / f"{name}.onnx": blob for name, blob in RELEASED.items()}
    for path, blob in paths.items():
        command = ["git", "cat-file", "blob", blob]
        write_atomically(path, subprocess.check_output(command, cwd=REPOSITORY))
    return list(paths)


def _read(encoder: Path, examples: list[Example]) -> Matrix:
    scorer = Scorer(encoder)
    windows = [(example.windows[0].ids, example.channel) for example in examples]
    return np.array(on_every_core(lambda window: scorer.outputs(*window, "features")[0], windows))


def projection(encoder: Path, examples: list[Example]) -> Projection:
    """Fits a linear map from `encoder`'s states to the mean of the released encoders' features.
    The first of the examples are kept for `agreement`."""
    examples = examples[CHECKED_WINDOWS:][:FITTED_WINDOWS]
    states = _read(encoder, examples)
    theirs = np.mean([_read(path, examples) for path in _released()], 0)
    x, change = states - states.mean(0), theirs - states[:, : theirs.shape[1]]
    weight = np.linalg.solve(x.T @ x + RIDGE * np.eye(x.shape[1]), x.T @ change)
    parts = (weight, states.mean(0), change.mean(0))
    return Projection._make(part.astype(np.float32) for part in parts)


def _median_cosine(ours: Matrix, theirs: Matrix, is_attack: NDArray[np.bool_]) -> float:
    """Compares features as an adapter does: centred, and without the direction of attacks."""
    axis = theirs[is_attack].mean(0) - theirs[~is_attack].mean(0)

    def placed(features: Matrix) -> Matrix:
        x = features - theirs.mean(0)
        halves = (x - np.outer(x @ axis, axis) / (axis @ axis)).reshape(len(x), 2, -1)
        return np.asarray(halves / np.linalg.norm(halves, axis=2, keepdims=True))

    return round(float(np.median((placed(ours) * placed(theirs)).sum(2).mean(1))), 3)


def agreement(encoder: Path, examples: list[Example]) -> dict[str, float]:
    """Maps each released encoder's hash to the typical cosine between its features of a window and
    `encoder`'s."""
    examples = examples[:CHECKED_WINDOWS]
    ours, is_attack = _read(encoder, examples), np.array([example.attack for example in examples])
    return {
        hashlib.sha256(path.read_bytes()).hexdigest(): _median_cosine(
            ours, _read(path, examples), is_attack
        )
        for path in _released()
    }
