"""The stages of training, as `recipe.toml` lists them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .paths import TRAINING, WORK


@dataclass(frozen=True)
class Stage:
    """`shares` splits `tokens` among `Mixer`'s methods, and `pairs` says how far each file is
    read. With a `surplus` above 1, that many times the tokens are drawn, and the previous stage's
    model chooses among them; `spans` is how much a wrongly marked token counts in that. Each
    `frozen` layer at the bottom saves a ninth of the time. Its `hard` windows resemble the attacks
    of the stage `hard_from`. New pairs, and the files in `again`, are drawn first."""

    name: str
    tokens: int
    rate: list[float]
    shares: dict[str, float]
    pairs: dict[str, int]
    surplus: float = 1.0
    spans: float = 0.0
    frozen: int = 0
    hard_from: str = ""
    again: Sequence[str] = ()

    @property
    def checkpoint(self) -> Path:
        return WORK / f"{self.name}.pt"

    @property
    def onnx(self) -> Path:
        return WORK / f"{self.name}.onnx"

    @property
    def projected(self) -> Path:
        """`onnx`, with its features in the space of users' adapters."""
        return WORK / f"{self.name}.projected.onnx"


def _read() -> dict[str, Any]:
    return tomllib.loads((TRAINING / "recipe.toml").read_text())


def stages() -> list[Stage]:
    return [Stage(**fields) for fields in _read()["stage"]]


def named(name: str) -> Stage:
    return next(stage for stage in stages() if stage.name == name)


def features_stage() -> Stage:
    """Returns the stage on whose examples the features are mapped to the released models'."""
    return named(_read()["features"]["examples"])
