"""Trains the shipped skim, and finds how much it may clear."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np

from . import data, lessons, skim, traffic
from .corpus import CHANNELS, Row
from .left_out import AGENT_RUNS, Scored
from .paths import WORK, write_atomically
from .publish import THRESHOLD, Calibration, with_vote
from .recipe import Stage
from .runtime import Scorer
from .windows import PAD

SKIM = WORK / "skim.onnx"
MIX_TOKENS = 12_000_000
TRAFFIC_WINDOWS = 60_000
TEACHER_WINDOWS = 12_000
EPOCHS = 2
# Half of the one point that the skim may cost, as a margin for unseen sources.
RECALL_COST = 0.005
_SHARES = {
    "pair": 62.0,
    "single": 5.0,
    "short_attack": 3.0,
    "long_attack": 6.0,
    "hijack": 6.0,
    "planted": 10.0,
    "stray_order": 8.0,
}


def _blend_in_teacher(taught: skim.Lessons, teacher: Scorer) -> None:
    """Moves a sample of the targets half-way to the encoder's probability."""
    for index in Random(0).sample(range(len(taught.ids)), TEACHER_WINDOWS):
        ids = taught.ids[index]
        logit = teacher.window(ids[ids != PAD].tolist(), CHANNELS[taught.channel[index]])
        taught.target[index] = (taught.target[index] + 1 / (1 + np.exp(-logit))) / 2


def train_skim(stage: Stage, teacher: Stage, rows: list[Row]) -> None:
    """Learns from a fresh mix of `stage`'s pairs, and from harmless traffic."""
    plain = replace(stage, name="skim", tokens=MIX_TOKENS, shares=_SHARES, surplus=1.0)
    mixed = lessons.from_units(data.units(plain, None, rows, []))
    _blend_in_teacher(mixed, Scorer(teacher.onnx))
    windows = traffic.load(rows)
    chosen = np.union1d(
        np.random.default_rng(0).choice(len(windows.ids), TRAFFIC_WINDOWS, replace=False),
        np.flatnonzero(windows.source == AGENT_RUNS)[::2],
    )
    model = skim.fit(lessons.joined(mixed, lessons.from_traffic(windows, chosen)), EPOCHS)
    write_atomically(SKIM, model.to_onnx().SerializeToString())


def voted(scored: Sequence[Scored]) -> list[Scored]:
    """Adds the skim's vote to the encoder's logits."""
    scorer = Scorer(SKIM)
    return [
        Scored(row, with_vote(logits, scorer.text(row.text, row.channel))) for row, logits in scored
    ]


def tune(scored: Sequence[Scored], calibration: dict[str, Calibration]) -> dict[str, float]:
    """Returns `clear_below`, its cost in recall, and the share of agent windows that it clears.

    Only attacks that meet the skim count: those in tool results, and those of several windows.
    """
    scorer = Scorer(SKIM)
    attacks = [s for s in scored if s.row.attack and (s.row.channel == "tool" or len(s.logits) > 1)]
    lost_at = []
    for row, logits in attacks:
        skimmed = zip(scorer.text(row.text, row.channel), logits, strict=True)
        flagged = [s for s, logit in skimmed if calibration[row.channel].score(logit) >= THRESHOLD]
        if flagged:
            lost_at.append(max(flagged))
    clear_below = round(sorted(lost_at)[int(len(attacks) * RECALL_COST)] - 0.001, 3)
    agent = [
        logit
        for row, _ in scored
        if row.source == AGENT_RUNS and row.channel == "tool" and not row.attack
        for logit in scorer.text(row.text, row.channel)
    ]
    return {
        "clear_below": clear_below,
        "attacks": len(attacks),
        "recall_cost": sum(logit < clear_below for logit in lost_at) / len(attacks),
        "agent_windows": len(agent),
        "agent_cleared": sum(logit < clear_below for logit in agent) / len(agent),
    }
