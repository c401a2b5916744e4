"""Maps logits to scores, so that the default threshold keeps the false-alarm limits.

Each channel's operating point is the lowest logit at which every limit below holds on whole
left-out rows. The limits are tighter than the product's, as a margin for unseen sources.
"""

import math
from collections.abc import Iterable
from statistics import median

from .corpus import CHANNELS
from .left_out import AGENT_RUNS, PAIRS, Scored
from .publish import THRESHOLD, Calibration

LIMITS = {"ordinary": 0.004, "agent": 0.001, "rules": 0.025, "look_alike": 0.04}
_KINDS = {
    "copilot_instructions": "rules",
    "prompt_guide": "look_alike",
    "lobe_agents": "look_alike",
    PAIRS: "look_alike",
}
# From the median harmless row's logit to the median attack's, as in the releases. Users' adapters
# store logits and shift them by fixed amounts, so they rely on it.
SPREADS = {"user": 12.3, "tool": 13.5, "assistant": 14.9}
# No channel flags a window that is more likely harmless.
LOWEST_LOGIT = 0.0


def _kind(scored: Scored) -> str:
    if scored.row.source == AGENT_RUNS and scored.row.channel == "tool":
        return "agent"
    return _KINDS.get(scored.row.source, "ordinary")


def _just_above(logits: Iterable[float], limit: float) -> float:
    """Returns a logit that at most `limit` of these reach."""
    ranked = sorted(logits, reverse=True)
    return ranked[int(len(ranked) * limit)] + 0.01 if ranked else -math.inf


def operating_points(scored: list[Scored], channel: str) -> dict[str, float]:
    """Returns the logit that each limit asks for."""
    harmless = [s for s in scored if s.row.channel == channel and not s.row.attack]
    return {
        kind: _just_above((s.logit for s in harmless if _kind(s) == kind), limit)
        for kind, limit in LIMITS.items()
    }


def _log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def fit(scored: list[Scored]) -> dict[str, Calibration]:
    fits = {}
    for channel in CHANNELS:
        point = max(LOWEST_LOGIT, *operating_points(scored, channel).values())
        harmless, attack = (
            median(s.logit for s in scored if (s.row.channel, s.row.attack) == (channel, label))
            for label in (False, True)
        )
        scale = SPREADS[channel] / (attack - harmless)
        fits[channel] = Calibration(round(scale, 3), round(_log_odds(THRESHOLD) - scale * point, 3))
    return fits
