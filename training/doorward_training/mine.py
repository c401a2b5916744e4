"""Finds the harmless windows that look most like attacks.

A throwaway skim ranks all of the traffic, which the encoder would take hours to read.
"""

import json
from collections import Counter
from dataclasses import replace

import numpy as np

from . import cues, data, lessons, recipe, skim, traffic
from .corpus import Row
from .examples import Example, spell, whole
from .paths import WORK, write_atomically
from .recipe import Stage

SKIM_TOKENS = 3_000_000
KEPT = 14_000
MOST_FROM_ONE_SOURCE = 0.1
# Collections of personas, a few of which are jailbreaks in spite of their label.
_PERSONAS = ("lobe_agents", "jackhhao")


def _capped(order: list[int], windows: traffic.Traffic, count: int) -> list[int]:
    taken: Counter[str] = Counter()
    kept = []
    for index in order:
        taken[source := windows.source[index]] += 1
        if taken[source] <= count * MOST_FROM_ONE_SOURCE:
            kept.append(index)
    return kept[:count]


def _search(stage: Stage, rows: list[Row]) -> list[tuple[list[int], str]]:
    windows = traffic.load(rows)
    shares = {name: share for name, share in stage.shares.items() if name != "hard"}
    plain = replace(stage, tokens=SKIM_TOKENS, shares=shares, surplus=1.0)
    taught = lessons.from_units(data.units(plain, None, rows, []))
    ranker = skim.fit([lambda _: taught] * 2)
    order = np.argsort(-skim.logits(ranker, windows.ids, windows.channel)).tolist()
    return [
        windows.window(index)
        for index in _capped(order, windows, KEPT)
        if windows.source[index] not in _PERSONAS
        or not cues.attack_cues(spell(windows.window(index)[0]))
    ]


def hard_windows(stage: Stage, rows: list[Row]) -> list[Example]:
    """Returns the windows that look most like the attacks of the stage that `hard_from` names."""
    if not stage.hard_from:
        return []
    path = WORK / f"{stage.hard_from}.hard"
    if not path.exists():
        write_atomically(path, json.dumps(_search(recipe.named(stage.hard_from), rows)).encode())
    return [whole(ids, channel, False) for ids, channel in json.loads(path.read_bytes())]
