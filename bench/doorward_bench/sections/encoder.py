"""The encoder alone, against ONNX Runtime."""

import json
import subprocess
from hashlib import sha256
from statistics import median

from .. import peers, texts
from ..results import Comparison, Result, duration
from ..settings import ROOT, Settings

FILE = ROOT / "crates" / "doorward-model" / "model" / "encoder.onnx"


def measure(settings: Settings) -> Result:
    runs = settings.pick(150, 3)
    inputs = {
        "a short prompt": "Could you suggest a simple dinner for four that takes under an hour?",
        "a full window": " ".join(texts.prompts(30)),
    }
    output = subprocess.check_output([settings.encoder, str(runs), *inputs.values()], text=True)
    timings = [json.loads(line) for line in output.splitlines()]
    if timings[0]["sha256"] != sha256(FILE.read_bytes()).hexdigest():
        raise RuntimeError(f"{settings.encoder} embeds another model than {FILE}: rebuild it")
    others = peers.onnx_runtime(FILE, [timing["ids"] for timing in timings], runs)
    name = f"ONNX Runtime {peers.version('defender', 'onnxruntime')}"
    lines = []
    for what, timing, other in zip(inputs, timings, others, strict=True):
        ours, theirs = median(timing["seconds"]), median(other)
        lines.append(
            Comparison(
                f"The encoder alone on {what}, {len(timing['ids']) + 2} tokens",
                duration(ours),
                name,
                duration(theirs),
                ours / theirs,
                target=1.5,
                higher_is_better=False,
            )
        )
    return Result(lines)
