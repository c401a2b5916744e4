"""Requests a second when the verdict is cached."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from statistics import median

from .. import peers
from ..client import CHAT, HEADERS, HOST, Client, typed
from ..results import Comparison, Result, cores, figure
from ..servers import gateway
from ..settings import Settings

BODY = typed("What is a good recipe for pancakes?")
CONNECTIONS = 32
SCRIPT = f"""
wrk.method = "POST"
wrk.body = [=[{BODY.decode()}]=]
function done(summary)
  local e = summary.errors
  io.write(string.format("[%d, %d, %d]\\n", summary.requests, summary.duration,
    e.connect + e.read + e.write + e.status))
end
"""


def wrk(port: int, seconds: int) -> tuple[float, int]:
    """Answers a second, and how many requests failed."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(SCRIPT)
        script.flush()
        threads = min(CONNECTIONS, max(1, cores() // 4))
        command = [peers.program("wrk"), f"-t{threads}", f"-c{CONNECTIONS}", f"-d{seconds}s"]
        command += [f"-H{name}: {value}" for name, value in HEADERS.items()]
        command += ["-s", script.name, f"http://{HOST}:{port}{CHAT}"]
        output = subprocess.check_output(command, text=True)
    requests, microseconds, errors = json.loads(output.splitlines()[-1])
    return requests / microseconds * 1e6, errors


def compare(
    settings: Settings,
    name: str,
    peer: Callable[[int], AbstractContextManager[int]],
    target: float,
    warm_up: int,
) -> Result:
    with peers.nginx() as backend, gateway(settings, backend) as server, peer(backend) as port:
        if not Client(server.port).post(BODY).is_forwarded:
            raise RuntimeError("the gateway did not forward the prompt")
        Client(port).post(BODY).json()
        wrk(server.port, 1)
        wrk(port, warm_up)
        # In turns, so that a slow spell of the machine hits both.
        rounds = [(wrk(server.port, 2), wrk(port, 2)) for _ in range(settings.pick(7, 1))]
    (ours, our_errors), (theirs, their_errors) = (
        (median(rate for rate, _ in side), sum(errors for _, errors in side))
        for side in zip(*rounds, strict=True)
    )
    errors = f"{our_errors} errors, and {their_errors} by the peer"
    line = Comparison(
        "Requests a second, verdict cached",
        figure(ours),
        name,
        figure(theirs),
        ours / theirs,
        target,
        higher_is_better=True,
        fault=errors if our_errors or their_errors else "",
    )
    return Result([line])


def against_litellm(settings: Settings) -> Result:
    # Its workers become ready one by one, and each imports more on its first request.
    name = f"LiteLLM {peers.version('litellm', 'litellm')}"
    return compare(settings, name, peers.litellm, target=20, warm_up=5)


def against_nginx(settings: Settings) -> Result:
    return compare(settings, f"nginx {peers.nginx_version()}", peers.nginx, target=0.5, warm_up=1)
