"""Scores windows with an exported model."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .corpus import CHANNELS
from .examples import token_ids
from .windows import windows


def on_every_core[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, items))


class Scorer:
    """Each call runs on the calling thread, and releases the interpreter's lock."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options)

    def outputs(self, ids: list[int], channel: str, *names: str) -> list[NDArray[np.float32]]:
        inputs = {
            "input_ids": np.array([ids], np.int32),
            "channel": np.array([CHANNELS.index(channel)], np.int32),
        }
        return [output.ravel() for output in self._session.run(names, inputs)]

    def window(self, ids: list[int], channel: str) -> float:
        return float(self.outputs(ids, channel, "logit")[0][0])

    def text(self, text: str, channel: str) -> list[float]:
        """Returns the logit of each of a text's windows."""
        return [self.window(ids, channel) for ids in windows(token_ids(text))]
