"""Keeps the encoder's `features` in the space of the first released model.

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

# doorward-minilm-1's `encoder.onnx`, in this repository's history.
FIRST_BLOB = "b538a3e7a600cfcfdddad0d4d57960bb7b967966"
WINDOWS = 3_500
CHECKED_WINDOWS = 500
RIDGE = 100.0

Matrix = NDArray[np.float32]


class Projection(NamedTuple):
    weight: Matrix
    bias: Matrix


def _first_encoder() -> Path:
    path = WORK / "first.onnx"
    command = ["git", "cat-file", "blob", FIRST_BLOB]
    write_atomically(path, subprocess.check_output(command, cwd=REPOSITORY))
    return path


def _read(encoder: Path, examples: list[Example]) -> Matrix:
    scorer = Scorer(encoder)
    windows = [(example.windows[0].ids, example.channel) for example in examples]
    return np.array(on_every_core(lambda window: scorer.outputs(*window, "features")[0], windows))


def projection(encoder: Path, examples: list[Example]) -> Projection:
    """Fits a linear map, shrunk towards the identity, from `encoder`'s features to the first's."""
    ours, theirs = (_read(path, examples[:WINDOWS]) for path in (encoder, _first_encoder()))
    x, y = ours - ours.mean(0), theirs - theirs.mean(0)
    ridge = RIDGE * np.eye(x.shape[1], dtype=np.float32)
    weight = np.linalg.solve(x.T @ x + ridge, x.T @ y + ridge).astype(np.float32)
    return Projection(weight, theirs.mean(0) - ours.mean(0) @ weight)


def agreement(encoder: Path, examples: list[Example]) -> dict[str, float]:
    """Maps the first encoder's hash to the median cosine between its features of a window and
    `encoder`'s. They are compared as an adapter does, on the last of the examples."""
    first, examples = _first_encoder(), examples[-CHECKED_WINDOWS:]
    ours, theirs = (_read(path, examples) for path in (encoder, first))
    is_attack = np.array([example.attack for example in examples])
    axis = theirs[is_attack].mean(0) - theirs[~is_attack].mean(0)

    def placed(features: Matrix) -> Matrix:
        x = features - theirs.mean(0)
        halves = (x - np.outer(x @ axis, axis) / (axis @ axis)).reshape(len(x), 2, -1)
        return np.asarray(halves / np.linalg.norm(halves, axis=2, keepdims=True))

    cosine = np.median((placed(ours) * placed(theirs)).sum(2).mean(1))
    return {hashlib.sha256(first.read_bytes()).hexdigest(): round(float(cosine), 3)}
