"""Scores the rows that training never sees, whole and at their real length."""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from random import Random
from typing import NamedTuple

from . import corpus, metrics
from .corpus import SLOT, Pair, Row
from .paths import write_atomically
from .runtime import Scorer, on_every_core

PAIRS = "pairs"
AGENT_RUNS = "mini_swe_agent"


class Scored(NamedTuple):
    row: Row
    logits: list[float]

    @property
    def logit(self) -> float:
        return max(self.logits)


def sample(rows: Iterable[Row], limit: int) -> list[Row]:
    """Keeps up to `limit` rows of each source and label. A larger sample holds a smaller one."""
    groups: dict[tuple[str, bool], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.source, row.attack].append(row)
    for (source, attack), group in groups.items():
        Random(f"{source} {attack}").shuffle(group)
    return [row for group in groups.values() for row in group[:limit]]


def both_sides(pair: Pair, source: str) -> list[Row]:
    """Returns a pair's two texts, inside its carrier if it has one."""
    return [
        Row((pair.carrier or SLOT).replace(SLOT, text), attack, pair.channel, source, pair.lang)
        for text, attack in ((pair.attack, True), (pair.benign, False))
    ]


def pair_rows() -> list[Row]:
    pairs = (pair for name in corpus.pair_files() for pair in corpus.read_pairs(name))
    return [row for p in pairs if corpus.pair_is_left_out(p) for row in both_sides(p, PAIRS)]


def agent_results(public: Iterable[Row]) -> list[Row]:
    """Returns every tool result of the left-out coding-agent runs."""
    return [
        row
        for row in public
        if row.source == AGENT_RUNS and row.channel == "tool" and corpus.row_is_left_out(row)
    ]


def rows(folder: Path, limit: int, all_agent_results: bool = False) -> list[Row]:
    public = list(filter(corpus.row_is_left_out, corpus.read_public(folder / "train")))
    chosen = sample(public, limit) + (agent_results(public) if all_agent_results else [])
    return list({id(row): row for row in chosen}.values()) + pair_rows()


def score(model: Path, chosen: list[Row]) -> list[Scored]:
    """Scores rows with an exported model, remembering the logits for as long as it is unchanged."""
    digest = hashlib.sha256(model.read_bytes()).hexdigest()
    path = model.with_suffix(f".{digest[:12]}.logits")
    known: dict[tuple[str, str], list[float]] = {}
    if path.exists():
        known = pickle.loads(path.read_bytes())
    scorer = Scorer(model)
    new = list({(row.text, row.channel) for row in chosen} - known.keys())
    known.update(zip(new, on_every_core(lambda key: scorer.text(*key), new), strict=True))
    write_atomically(path, pickle.dumps(known))
    return [Scored(row, known[row.text, row.channel]) for row in chosen]


def summary(scored: list[Scored]) -> dict[str, float]:
    """Returns AUC and recall at 1% false alarms, for public rows and for our pairs."""
    figures = {}
    for name, ours in (("public", False), (PAIRS, True)):
        part = [s for s in scored if (s.row.source == PAIRS) == ours]
        attacks = [s.logit for s in part if s.row.attack]
        harmless = [s.logit for s in part if not s.row.attack]
        figures[f"{name}_auc"] = round(metrics.auc(attacks, harmless), 4)
        figures[f"{name}_recall"] = round(metrics.recall_at(0.01, attacks, harmless), 4)
    return figures
