"""Runs one stage of training, with a checkpoint every few minutes."""

import io
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from .corpus import CHANNELS
from .encoder import POSITIONS, Encoder, Packed
from .examples import Example, Window
from .mix import Unit
from .paths import write_atomically
from .recipe import Stage
from .windows import PAD

ROWS = 12
WARM_UP_STEPS = 40
SMOOTHING = 0.005
TOKEN_LOSS = 0.5
CHECKPOINT_STEPS = 200

Placed = tuple[Window, Example]


class Step(NamedTuple):
    """One optimiser step. Windows with the same `bag` are judged by their highest logit."""

    packed: Packed
    planted: Tensor
    bag: Tensor
    label: Tensor
    weight: Tensor


def _fit(rows: list[list[Placed]], free: list[int], unit: Unit) -> bool:
    """Puts each window of a unit into the fullest row that takes it, if all of them fit."""
    left, moves = list(free), []
    for example in unit:
        for window in example.windows:
            roomy = [r for r in range(ROWS) if left[r] >= len(window.ids)]
            if not roomy:
                return False
            row = min(roomy, key=left.__getitem__)
            left[row] -= len(window.ids)
            moves.append((row, (window, example)))
    free[:] = left
    for row, item in moves:
        rows[row].append(item)
    return True


def _pack(units: list[Unit]) -> Iterator[list[list[Placed]]]:
    queue = deque(units)
    while queue:
        rows: list[list[Placed]] = [[] for _ in range(ROWS)]
        free = [POSITIONS] * ROWS
        passed_over: list[Unit] = []
        while queue and len(passed_over) < 40:
            if not _fit(rows, free, unit := queue.popleft()):
                passed_over.append(unit)
        queue.extendleft(reversed(passed_over))
        yield rows


def _tensors(rows: list[list[Placed]]) -> Step:
    count = sum(map(len, rows))
    tokens: list[tuple[int, int, int, int, bool]] = []
    bags: dict[int, int] = {}
    windows: list[tuple[int, float, float]] = []
    for row in rows:
        for window, example in row:
            channel, number = CHANNELS.index(example.channel), len(windows)
            tokens += [
                (id_, at, channel, number, at in window.planted)
                for at, id_ in enumerate(window.ids)
            ]
            bag = bags.setdefault(id(example), number) if example.attack else number
            windows.append((bag, example.attack, example.weight))
        tokens += [(PAD, 0, 0, count, False)] * (-len(tokens) % POSITIONS)
    ids, position, channels, numbers, planted = torch.tensor(tokens).T.reshape(5, -1, POSITIONS)
    bag_of, label, weight = torch.tensor(windows).T
    packed = Packed(ids, position, channels, numbers, count)
    return Step(packed, planted.flatten().float(), bag_of.long(), label, weight)


def _loss(model: Encoder, step: Step) -> Tensor:
    logits, token_logits = model(step.packed)
    scores = logits.detach()
    highest = scores.scatter_reduce(0, step.bag, scores, "amax")[step.bag]
    weight = step.weight * (scores >= highest)
    target = step.label * (1 - 2 * SMOOTHING) + SMOOTHING
    window = step.packed.window.flatten()
    token_weight = torch.cat([weight, torch.zeros(1)])[window] / torch.bincount(window)[window]
    by_window = cross_entropy(logits, target, weight, reduction="sum")
    by_token = cross_entropy(token_logits, step.planted, token_weight, reduction="sum")
    return (by_window + TOKEN_LOSS * by_token) / len(logits)


def _save(state: object, path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_atomically(path, buffer.getvalue())


def load(stage: Stage) -> Encoder:
    """Returns the running average of the weights at the end of a stage."""
    model = Encoder()
    model.load_state_dict(torch.load(stage.checkpoint)["average"])
    return model


def run(stage: Stage, previous: Stage | None, units: list[Unit]) -> None:
    """Trains on from the previous stage, or from where this one was interrupted."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    model, average = Encoder(), Encoder()
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    partial = stage.checkpoint.with_suffix(".running")
    done = 0
    if origin := partial if partial.exists() else previous and previous.checkpoint:
        state = torch.load(origin)
        model.load_state_dict(state["model"])
        average.load_state_dict(state["average"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"] if origin == partial else 0

    model.freeze(stage.frozen)
    steps = list(_pack(units))
    started, losses = time.monotonic(), []
    for number, rows in enumerate(steps[done:], done + 1):
        rate = stage.rate[0] + (stage.rate[1] - stage.rate[0]) * number / len(steps)
        warm = 1.0 if previous else min(1.0, number / WARM_UP_STEPS)
        optimiser.param_groups[0]["lr"] = rate * warm
        loss = _loss(model, _tensors(rows))
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.item())
        pull = 1 / 150 if previous else max(1 / 150, min(1.0, 8 / number))
        for mean, now in zip(average.parameters(), model.parameters(), strict=True):
            mean.data.lerp_(now.data, pull)
        if number % CHECKPOINT_STEPS == 0 or number == len(steps):
            weights = {"model": model.state_dict(), "average": average.state_dict()}
            _save({**weights, "optimiser": optimiser.state_dict(), "done": number}, partial)
            pace = len(losses) * ROWS * POSITIONS / (time.monotonic() - started)
            mean_loss = sum(losses) / len(losses)
            print(f"{stage.name} {number}/{len(steps)}: loss {mean_loss:.3f}, {pace:.0f} tokens/s")
            started, losses = time.monotonic(), []
    partial.replace(stage.checkpoint)
