"""Short prompts alone, and while long scans fill every core."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from multiprocessing import get_context
from statistics import median

from .. import texts
from ..client import Client, Reply, agent, typed
from ..results import Comparison, Result, duration, percentile, size
from ..servers import Gateway, gateway, mock
from ..settings import KB, MB, Settings

SCANS = 3
PAUSE = 0.01
START_SECONDS = 20


def scan_for_ever(port: int, pool: Sequence[str], length: int, worker: int) -> None:
    """The next body is made during a scan, so that there is no gap between two."""
    client = Client(port)
    bodies = (agent([[texts.recombine(pool, length, f"{worker} {n}")]]) for n in count())
    with ThreadPoolExecutor(1) as maker:
        body = next(bodies)
        while True:
            upcoming = maker.submit(next, bodies)
            client.post(body)
            body = upcoming.result()


@contextmanager
def long_scans(server: Gateway, pool: Sequence[str], length: int) -> Iterator[None]:
    # Threads would take the interpreter's lock from the one that holds the stopwatch.
    workers = [
        get_context("fork").Process(target=scan_for_ever, args=(server.port, pool, length, worker))
        for worker in range(SCANS)
    ]
    for worker in workers:
        worker.start()
    try:
        give_up = time.monotonic() + START_SECONDS
        while server.metric("queued_scans") < SCANS:
            if time.monotonic() > give_up:
                raise RuntimeError("the long scans never ran together")
            time.sleep(PAUSE)
        yield
        if not all(worker.is_alive() for worker in workers):
            raise RuntimeError("a long scan's client failed")
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def ask(server: Gateway, prompts: Sequence[str]) -> list[Reply]:
    client, replies = Client(server.port), []
    for prompt in prompts:
        time.sleep(PAUSE)
        replies.append(client.post(typed(prompt)))
    return replies


def measure(settings: Settings) -> Result:
    prompts, length = texts.prompts(settings.pick(500, 10)), settings.pick(MB, 20 * KB)
    with mock() as backend:
        with gateway(settings, backend) as server:
            alone = ask(server, prompts)
        with (
            gateway(settings, backend) as server,
            long_scans(server, texts.prose(settings.corpus), length),
        ):
            loaded = ask(server, prompts)
    pairs = [(a, b) for a, b in zip(alone, loaded, strict=True) if a.is_forwarded]
    refused = sum(not b.is_forwarded for _, b in pairs)
    quiet, busy = [a.seconds for a, _ in pairs], [b.seconds for _, b in pairs]
    ours, theirs = percentile(busy, 0.99), percentile(quiet, 0.99)
    line = Comparison(
        f"Short prompts while {SCANS} scans of {size(length)} run: p99",
        f"{duration(ours)}, {refused} refused",
        "short prompts alone",
        duration(theirs),
        ours / theirs,
        target=5,
        higher_is_better=False,
        fault=f"{refused} refused" if refused else "",
    )
    note = (
        f"Under long scans: {len(pairs)} prompts, with a median of {duration(median(busy))} "
        f"against {duration(median(quiet))}. Left out as refused even when alone: "
        f"{len(prompts) - len(pairs)}."
    )
    return Result([line], note=note)
