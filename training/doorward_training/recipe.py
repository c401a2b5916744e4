"""The stages of training, as `recipe.toml` lists them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from .paths import TRAINING, WORK


@dataclass(frozen=True)
class Stage:
    """`shares` splits `tokens` among `Mixer`'s methods, and `pairs` says how far each file is
    read. With a `surplus` above 1, that many times the tokens are drawn, and the previous stage's
    model chooses among them. Each `frozen` layer at the bottom saves a ninth of the time."""

    name: str
    tokens: int
    rate: list[float]
    shares: dict[str, float]
    pairs: dict[str, int]
    surplus: float = 1.0
    frozen: int = 0

    @property
    def checkpoint(self) -> Path:
        return WORK / f"{self.name}.pt"

    @property
    def onnx(self) -> Path:
        return WORK / f"{self.name}.onnx"


def stages() -> list[Stage]:
    with open(TRAINING / "recipe.toml", "rb") as file:
        return [Stage(**fields) for fields in tomllib.load(file)["stage"]]
