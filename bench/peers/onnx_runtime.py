"""Times ONNX Runtime on one thread: `{"file", "windows", "runs"}` in, each run's seconds out."""

import json
import sys
import time

import numpy as np
import onnxruntime

OPEN, CLOSE, USER_CHANNEL = 0, 2, 0
TYPES = {"tensor(int32)": np.int32, "tensor(int64)": np.int64}


def main() -> None:
    job = json.load(sys.stdin)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(job["file"], options, ["CPUExecutionProvider"])
    # doorward computes the features only for an adapter.
    pruned = onnxruntime.RunOptions()
    pruned.only_execute_path_to_fetches = True
    seconds: list[list[float]] = []
    for ids in job["windows"]:
        values = {"input_ids": [[OPEN, *ids, CLOSE]], "channel": [USER_CHANNEL]}
        feed = {i.name: np.array(values[i.name], TYPES[i.type]) for i in session.get_inputs()}
        seconds.append([])
        for _ in range(job["runs"]):
            start = time.perf_counter()
            session.run(["logit", "token_logits"], feed, pruned)
            seconds[-1].append(time.perf_counter() - start)
    json.dump(seconds, sys.stdout)


if __name__ == "__main__":
    main()
