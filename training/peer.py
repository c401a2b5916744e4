"""Scores JSON lines with stackone-defender, in the shape that `doorward scan --jsonl` prints.

It runs in its own environment (`requirements-peer.txt`), apart from the training package.
"""

import json
import sys
from functools import partial

import onnxruntime
from stackone_defender import create_prompt_defense


def main() -> None:
    # By default its idle threads spin, which is several times slower on a busy machine.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=options)
    defense = create_prompt_defense(block_high_risk=True, require_tier2=True)
    defense.warmup_tier2()
    for line in sys.stdin:
        result = defense.defend_tool_result({"content": json.loads(line)["text"]}, "documents_get")
        print(json.dumps({"flagged": not result.allowed, "score": result.tier2_score or 0.0}))


if __name__ == "__main__":
    main()
