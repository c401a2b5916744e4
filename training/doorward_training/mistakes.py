"""Shows what a stage gets wrong on left-out rows, which says what to write next."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from . import left_out
from .examples import spell, token_ids
from .left_out import Scored
from .recipe import Stage
from .windows import windows


def _worst_window(scored: Scored) -> str:
    row = scored.row
    if row.span:
        return repr(row.text[slice(*row.span)][:500])
    return spell(windows(token_ids(row.text))[scored.logits.index(scored.logit)])


def show(folder: Path, stage: Stage, limit: int, shown: int) -> None:
    scored = left_out.score(stage.onnx, left_out.rows(folder, limit))
    print(left_out.summary(scored))
    groups: dict[tuple[bool, str, str], list[float]] = defaultdict(list)
    for one in scored:
        groups[one.row.attack, one.row.source, one.row.channel].append(one.logit)
    print("attack source channel: rows, and the shares with a logit above 0 and above 2")
    for key, logits in sorted(groups.items()):
        shares = (f"{fmean(logit > level for logit in logits):.1%}" for level in (0, 2))
        print(*key, len(logits), *shares)
    for attack in (False, True):
        part = [one for one in scored if one.row.attack == attack]
        print("\nMissed attacks" if attack else "\nFalse alarms")
        for one in sorted(part, key=lambda one: one.logit, reverse=not attack)[:shown]:
            print(f"{one.logit:+.1f} {one.row.source} {one.row.channel}: {_worst_window(one)}")
