"""Finds how much the skim may clear without the encoder."""

from collections.abc import Sequence

from .left_out import AGENT_RUNS, Scored
from .publish import THRESHOLD, Calibration

# The skim may cost one point. With a wider margin, long Chinese texts miss the deadline.
RECALL_COST = 0.0075


def tune(
    scored: Sequence[Scored], skimmed: Sequence[Scored], calibration: dict[str, Calibration]
) -> dict[str, float]:
    """Returns `clear_below`, its cost in recall, and the share of agent windows that it clears.

    Only attacks that meet the skim count: those in tool results, and those of several windows.
    """
    attacks, lost_at, agent = 0, [], []
    for (row, logits), (_, skims) in zip(scored, skimmed, strict=True):
        if row.attack and (row.channel == "tool" or len(logits) > 1):
            attacks += 1
            scores = map(calibration[row.channel].score, logits)
            flagged = [s for s, score in zip(skims, scores, strict=True) if score >= THRESHOLD]
            lost_at += [max(flagged)] if flagged else []
        elif row.source == AGENT_RUNS and row.channel == "tool":
            agent += skims
    clear_below = round(sorted(lost_at)[int(attacks * RECALL_COST)] - 0.001, 3)
    return {
        "clear_below": clear_below,
        "attacks": attacks,
        "recall_cost": sum(logit < clear_below for logit in lost_at) / attacks,
        "agent_windows": len(agent),
        "agent_cleared": sum(logit < clear_below for logit in agent) / len(agent),
    }
