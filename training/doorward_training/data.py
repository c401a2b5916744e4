"""Gathers what a stage may learn from."""

from collections.abc import Sequence
from pathlib import Path
from random import Random

from . import corpus, installed
from .corpus import Pair, Row
from .examples import Example
from .mix import Mixer, Unit
from .recipe import Stage
from .sources import Sources


def training_rows(folder: Path) -> list[Row]:
    """Returns the public rows that are not left out, and the installed source code."""
    public = corpus.read_public(folder / "train")
    return [row for row in public if not corpus.row_is_left_out(row)] + installed.read()


def _pairs(stage: Stage, after: Stage | None) -> list[Pair]:
    known = {name: n for name, n in after.pairs.items() if name not in stage.again} if after else {}
    return [
        pair
        for name, count in stage.pairs.items()
        for pair in corpus.read_pairs(name, count)[known.get(name, 0) :]
        if not corpus.pair_is_left_out(pair)
    ]


def units(
    stage: Stage, previous: Stage | None, rows: list[Row], hard: Sequence[Example]
) -> list[Unit]:
    """Draws a stage's examples, the same ones each time."""
    mixer = Mixer(
        Random(stage.name),
        Sources(rows),
        pairs=_pairs(stage, None),
        fresh=_pairs(stage, previous),
        singles=corpus.read_singles(),
        hard=hard,
    )
    scale = stage.tokens * stage.surplus / sum(stage.shares.values())
    return mixer.draw({name: share * scale for name, share in stage.shares.items()})
