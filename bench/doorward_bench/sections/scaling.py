"""Time and memory as one text grows."""

import time
from collections.abc import Callable

from .. import texts
from ..client import Client
from ..results import Result, duration, megabytes, share, size
from ..servers import gateway
from ..settings import KB, MB, Settings

DEADLINE = 45


def measure(settings: Settings) -> Result:
    english, chinese = texts.prose(settings.corpus), texts.prose(settings.corpus, "zh")
    kinds: dict[str, Callable[[int], str]] = {
        "prose": lambda length: texts.recombine(english, length, length),
        "Chinese": lambda length: texts.recombine(chinese, length, length),
        "hex": texts.hexadecimal,
        "one word": texts.endless_word,
    }
    result = Result(
        note=f"The prose comes from {texts.prose_origin(settings.corpus)}, and the Chinese from "
        f"{texts.prose_origin(settings.corpus, 'zh')}."
    )
    last_seconds = dict.fromkeys(kinds, 0.0)
    # Smallest first, so that a time limit costs only the largest.
    for length in settings.pick((100 * KB, MB, 10 * MB), (KB, 3 * KB)):
        for kind, make in kinds.items():
            row = {"Text": kind, "Size": size(length)}
            result.rows.append(row)
            if time.monotonic() + min(DEADLINE, 10 * last_seconds[kind]) > settings.finish_by:
                row["Time"] = "not run, for lack of time"
                continue
            with gateway(settings) as server:
                idle = server.memory("VmRSS")
                reply = Client(server.port).guard(make(length), "tool")
                peak, read = server.memory(), server.metric("windows_read_total")
            verdict = reply.json()
            coverage = min(signal["coverage"] for signal in verdict["signals"])
            last_seconds[kind] = reply.seconds
            row |= {
                "Time": duration(reply.seconds),
                "Peak memory": megabytes(peak),
                "Over idle": megabytes(peak - idle),
                "Coverage": share(coverage),
                "Windows to the encoder": f"{read:,}",
                "Action": verdict["action"],
            }
            if coverage == 1 and verdict["action"] != "unavailable":
                result.curves.setdefault(kind, []).append([length, reply.seconds])
    result.rows.sort(key=lambda row: list(kinds).index(row["Text"]))
    return result
