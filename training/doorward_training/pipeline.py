"""Builds the shipped model. Every step saves its result, and is skipped once that exists."""

import pickle
from pathlib import Path

from . import (
    backbone,
    calibrate,
    clearing,
    corpus,
    data,
    distil,
    export,
    features,
    left_out,
    mine,
    publish,
    recipe,
    selection,
    train,
)
from .corpus import Row
from .left_out import Scored
from .mix import Unit
from .paths import BACKBONE, SKIM, WORK, write_atomically
from .recipe import Stage
from .runtime import Scorer

CALIBRATION_ROWS = 200


def examples(stage: Stage, previous: Stage | None, rows: list[Row]) -> list[Unit]:
    """Returns what a stage trains on."""
    path = WORK / f"{stage.name}.examples"
    if not path.exists():
        units = data.units(stage, previous, rows, mine.hard_windows(stage, rows))
        if previous and stage.surplus > 1:
            units = selection.instructive(units, Scorer(previous.onnx), stage)
        write_atomically(path, pickle.dumps(units))
    saved: list[Unit] = pickle.loads(path.read_bytes())
    return saved


def train_encoder(folder: Path, rows: list[Row]) -> Stage:
    """Returns the last stage."""
    if not BACKBONE.exists():
        backbone.build(corpus.read_public(folder / "train") + corpus.read_singles())
    previous = None
    for stage in recipe.stages():
        if not stage.checkpoint.exists():
            train.run(stage, previous, examples(stage, previous, rows))
        if not stage.onnx.exists():
            export.write(train.load(stage), stage.onnx)
        previous = stage
    return stage


def build(folder: Path) -> None:
    rows = data.training_rows(folder)
    last = train_encoder(folder, rows)
    if not SKIM.exists():
        distil.train_skim(last, rows)
    unseen = left_out.rows(folder, CALIBRATION_ROWS, all_agent_results=True)
    read, skimmed = (left_out.score(model, unseen) for model in (last.onnx, SKIM))
    scored = [
        Scored(row, publish.with_vote(logits, votes, row.channel))
        for (row, logits), (_, votes) in zip(read, skimmed, strict=True)
    ]
    calibration = calibrate.fit(scored)
    print(f"{last.name} on left-out rows: {left_out.summary(scored)}\n{calibration}")
    tuned = clearing.tune(scored, skimmed, calibration)
    print(f"skim: {tuned}")
    drawn = examples(recipe.features_stage(), None, rows)
    seen = [example for unit in drawn for example in unit]
    if not last.projected.exists():
        export.write(train.load(last), last.projected, features.projection(last.onnx, seen))
    earlier = features.agreement(last.projected, seen)
    publish.publish(last.projected, calibration, tuned["clear_below"], earlier)
