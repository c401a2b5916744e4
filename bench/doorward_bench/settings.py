"""What one run was asked to do."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

BENCH = Path(__file__).resolve().parents[1]
ROOT = BENCH.parent
WORK = BENCH / "work"
KB, MB, MIB = 10**3, 10**6, 1 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    binary: Path
    corpus: Path | None
    split: str
    quick: bool
    # The `time.monotonic()` after which no long scan of the scaling section should be running.
    finish_by: float = math.inf

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def encoder(self) -> Path:
        return self.binary.parent / "examples" / "encoder"

    @property
    def is_trial(self) -> bool:
        """A trial's figures are not fit to publish, so they stay in the ignored folder."""
        return self.quick or self.split != "test"

    @property
    def results(self) -> Path:
        return (WORK if self.is_trial else BENCH) / "results"

    @property
    def page(self) -> Path:
        return (WORK if self.is_trial else ROOT / "docs") / "performance.md"
