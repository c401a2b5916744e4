"""Puts a model, its manifest and its parity cases where the Rust crate embeds and tests them."""

import hashlib
import json
import math
from pathlib import Path
from typing import NamedTuple

from .examples import token_ids
from .paths import MODEL, PARITY, SKIM, TOKENIZER, TRAINING, write_atomically
from .runtime import Scorer

NAME = "doorward-minilm-3.1"
THRESHOLD = 0.8
# The skim has seen far more harmless text than the encoder, and tempers its stray alarms.
# It knows only wording, so it has less say where the question is whom a request is meant for.
SKIM_VOTES = {"user": 0.7, "tool": 0.35, "assistant": 0.7}
# Lower logits would overrule an encoder that is sure. They also vary from one skim to the next,
# which undoes adapters that were tuned on misses.
SKIM_FLOOR = -4.0


class Calibration(NamedTuple):
    scale: float
    bias: float

    def score(self, logit: float) -> float:
        return 1 / (1 + math.exp(-self.scale * logit - self.bias))


def with_vote(logits: list[float], skimmed: list[float], channel: str) -> list[float]:
    votes = (SKIM_VOTES[channel] * max(skim, SKIM_FLOOR) for skim in skimmed)
    return [logit + vote for logit, vote in zip(logits, votes, strict=True)]


def _parity(encoder: Path, calibration: dict[str, Calibration]) -> bytes:
    scorers = Scorer(encoder), Scorer(SKIM)
    lines = []
    for channel, text in json.loads((TRAINING / "parity_texts.json").read_bytes()):
        read, skimmed = (scorer.text(text, channel) for scorer in scorers)
        score = calibration[channel].score(max(with_vote(read, skimmed, channel)))
        case = {"text": text, "channel": channel, "ids": token_ids(text), "score": score}
        lines.append(json.dumps(case, ensure_ascii=False))
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def publish(
    encoder: Path,
    calibration: dict[str, Calibration],
    clear_below: float,
    earlier: dict[str, float],
) -> None:
    """Writes the manifest last, since its hashes vouch for the other files."""
    paths = {"encoder.onnx": encoder, "skim.onnx": SKIM, "tokenizer.json": TOKENIZER}
    files = {name: path.read_bytes() for name, path in paths.items()}
    manifest = {
        "name": NAME,
        "threshold": THRESHOLD,
        "calibration": {
            channel: {"vote": SKIM_VOTES[channel], **fit._asdict()}
            for channel, fit in calibration.items()
        },
        "skim": {"clear_below": clear_below, "floor": SKIM_FLOOR},
        "earlier": earlier,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    write_atomically(PARITY, _parity(encoder, calibration))
    for name, content in files.items():
        write_atomically(MODEL / name, content)
    write_atomically(MODEL / "manifest.json", json.dumps(manifest, indent=2).encode() + b"\n")
