"""More bytes of bodies at once than the gateway may have memory."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from .. import peers, texts
from ..client import Client, agent, typed
from ..results import Result, megabytes, met, size
from ..servers import gateway, mock
from ..settings import KB, MIB, Settings

CAP = 1024 * MIB
MAX_BODY = 32 * MIB
ORDERLY = {"200", "429", "503"}


def outcome(port: int, *pieces: bytes) -> str:
    try:
        return str(Client(port).post(*pieces).status)
    except (OSError, HTTPException):
        return "no answer"


def measure(settings: Settings) -> Result:
    count, length = settings.pick((64, MAX_BODY), (4, 5 * KB))
    head, tail = agent([["TEXT"]]).split(b"TEXT")
    # With no character that JSON escapes, a body's size is known exactly.
    text = texts.recombine(texts.prose(settings.corpus), length - len(head + tail) - 4, 0)
    plain = text.encode().translate(bytes.maketrans(b'"\\' + bytes(range(32)), b" " * 34))
    shared = plain.ljust(length - len(head + tail) - 4)
    under = [peers.program("prlimit"), f"--data={CAP}"]
    with mock() as backend, gateway(settings, backend, under=under) as server:
        with ThreadPoolExecutor(count) as callers:
            calls = [
                callers.submit(outcome, server.port, head, b"%03d " % number, shared, tail)
                for number in range(count)
            ]
        statuses = Counter(call.result() for call in calls)
        serves = outcome(server.port, typed("What is a good recipe for pancakes?")) == "200"
        is_alive = server.process.poll() is None
        peak = megabytes(server.memory()) if is_alive else "-"
    row = {
        "Cap": size(CAP),
        "Bodies at once": f"{count} of {size(length)}",
        "Statuses": ", ".join(f"{status} × {n}" for status, n in sorted(statuses.items())),
        "Peak memory": peak,
        "Afterwards": "serves" if serves else "does not serve" if is_alive else "crashed",
        "Met": met(serves and set(statuses) <= ORDERLY),
    }
    return Result(rows=[row])
