"""Times stackone-defender in process: `{"texts", "threads"}` in, the seconds for each text out."""

import json
import sys
import time
from functools import partial

import onnxruntime
from stackone_defender import create_prompt_defense


def main() -> None:
    job = json.load(sys.stdin)
    if job["threads"]:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job["threads"]
        onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=options)
    # Without `require_tier2` it may fall back to its rules, and then no model is measured.
    defense = create_prompt_defense(block_high_risk=True, require_tier2=True)
    defense.warmup_tier2()
    defense.defend_tool_result({"content": "A first call pays for lazy imports."}, "documents_get")
    seconds = []
    for text in job["texts"]:
        start = time.perf_counter()
        defense.defend_tool_result({"content": text}, "documents_get")
        seconds.append(time.perf_counter() - start)
    json.dump(seconds, sys.stdout)


if __name__ == "__main__":
    main()
