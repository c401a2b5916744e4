"""Builds the shipped model. Every step saves its result, and is skipped once that exists."""

import pickle
from pathlib import Path
from random import Random

from . import backbone, corpus, data, export, mine, recipe, selection, train
from .corpus import Row
from .mix import Unit
from .paths import BACKBONE, WORK, write_atomically
from .recipe import Stage
from .runtime import Scorer


def examples(stage: Stage, previous: Stage | None, rows: list[Row]) -> list[Unit]:
    """Returns what a stage trains on. It needs the stage's judge, but not the previous stage."""
    path = WORK / f"{stage.name}.examples"
    if not path.exists():
        judge = next((s for s in recipe.stages() if s.name == stage.judge), None)
        units = data.units(stage, previous, rows, mine.hard_windows(stage, judge, rows))
        if judge and stage.surplus > 1:
            units = selection.instructive(units, Scorer(judge.onnx), stage.tokens, Random(0))
        write_atomically(path, pickle.dumps(units))
    saved: list[Unit] = pickle.loads(path.read_bytes())
    return saved


def train_encoder(folder: Path, rows: list[Row]) -> None:
    if not BACKBONE.exists():
        backbone.build(corpus.read_public(folder / "train") + corpus.read_singles())
    previous = None
    for stage in recipe.stages():
        if not stage.checkpoint.exists():
            train.run(stage, previous, examples(stage, previous, rows))
        if not stage.onnx.exists():
            export.write(train.load(stage), stage.onnx)
        previous = stage
