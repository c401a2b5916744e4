"""Trains the shipped skim on our pairs, the encoder's scores and all of the harmless traffic."""

from functools import partial

import numpy as np

from . import corpus, data, lessons, skim, traffic
from .corpus import CHANNELS, Row
from .paths import SKIM, write_atomically
from .recipe import Stage
from .runtime import Scorer
from .windows import PAD

EPOCHS = 9
MIX_TOKENS = 15_000_000
TRAFFIC_WINDOWS = 40_000
CANDIDATES = 160_000
TEACHER_WINDOWS = 2_000
_SHARES = {
    "pair": 54.0,
    "scanned": 26.0,
    "framed": 4.0,
    "single": 3.0,
    "short_attack": 2.0,
    "long_attack": 5.0,
    "hijack": 4.0,
    "takeover": 2.0,
    "planted": 6.0,
    "stray_order": 5.0,
    "rules": 7.0,
    "jumble": 7.0,
    "questions": 10.0,
}


def _probability(logits: np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-logits)))


def _blend_in_teacher(taught: skim.Lessons, teacher: Scorer) -> None:
    """Moves the first of the shuffled targets half-way to the encoder's probability."""
    part = slice(TEACHER_WINDOWS)
    logits = [
        teacher.window(ids[ids != PAD].tolist(), CHANNELS[channel])
        for ids, channel in zip(taught.ids[part], taught.channel[part], strict=True)
    ]
    taught.target[part] = (taught.target[part] + _probability(np.array(logits))) / 2


def _harmless(windows: traffic.Traffic, epoch: int, model: skim.Skim) -> skim.Lessons:
    """Samples the traffic. After the first epoch, windows that the skim suspects count more."""
    rng = np.random.default_rng(epoch)
    drawn = rng.permutation(len(windows.ids))[:CANDIDATES]
    if epoch:
        suspicion = _probability(skim.logits(model, windows.ids[drawn], windows.channel[drawn]))
        drawn = drawn[np.argsort(rng.exponential(1 / (0.02 + suspicion.clip(max=0.3))))]
    return lessons.from_traffic(windows, drawn[:TRAFFIC_WINDOWS])


def train_skim(teacher: Stage, rows: list[Row]) -> None:
    """Each epoch gets a fresh mix of all of our pairs, also those that the encoder has not seen,
    and a fresh sample of the traffic."""
    windows, scorer = traffic.load(rows), Scorer(teacher.onnx)
    pairs = {name: len(corpus.read_pairs(name)) for name in corpus.pair_files()}

    def pick(epoch: int, model: skim.Skim) -> skim.Lessons:
        stage = Stage(f"skim{epoch}", MIX_TOKENS, rate=[], shares=_SHARES, pairs=pairs)
        mixed = lessons.from_units(data.units(stage, None, rows, []))
        _blend_in_teacher(mixed, scorer)
        return lessons.joined(mixed, _harmless(windows, epoch, model))

    model = skim.fit([partial(pick, epoch) for epoch in range(EPOCHS)])
    write_atomically(SKIM, model.to_onnx().SerializeToString())
