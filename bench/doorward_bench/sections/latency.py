"""One request at a time: a short prompt, many tool results, and a resent history."""

from bisect import bisect_left
from itertools import accumulate
from statistics import median

from .. import peers, texts
from ..client import Client, Reply, agent, typed
from ..results import Comparison, Result, duration, size
from ..servers import gateway, mock
from ..settings import KB, Settings


def fault(*replies: Reply) -> str:
    refused = sum(not reply.is_forwarded for reply in replies)
    return f"{refused} of {len(replies)} not forwarded" if refused else ""


def prompt(settings: Settings) -> Result:
    added = {}
    with mock() as backend, gateway(settings, backend) as server:
        direct, guarded = Client(backend), Client(server.port)
        for text in texts.prompts(settings.pick(300, 5)):
            without, through = direct.post(typed(text)), guarded.post(typed(text))
            # A false alarm saves the trip to the backend, and would look fast.
            if through.is_forwarded:
                added[text] = through.seconds - without.seconds
    name, seconds = peers.defender(list(added))
    ours, theirs = median(added.values()), median(seconds)
    line = Comparison(
        "A short prompt, uncached: added latency",
        duration(ours),
        name,
        duration(theirs),
        ours / theirs,
        target=1,
        higher_is_better=False,
    )
    length = median(map(len, added))
    return Result([line], note=f"Short prompts: {len(added)}, of {length:.0f} characters (median).")


def results(settings: Settings) -> Result:
    workloads = {"source files": texts.source_files()}
    if settings.corpus:
        workloads = {"an agent's log": texts.agent_results(settings.corpus)} | workloads
    lines = []
    for origin, pool in workloads.items():
        chosen = pool[: settings.pick(300, 3)]
        total, replies = texts.byte_count(chosen), []
        with mock() as backend:
            for _ in range(settings.pick(3, 1)):
                with gateway(settings, backend) as server:
                    replies.append(Client(server.port).post(agent([chosen])))
        name, seconds = peers.defender(chosen)
        ours, theirs = total / median(reply.seconds for reply in replies), total / sum(seconds)
        lines.append(
            Comparison(
                f"{len(chosen)} tool results from {origin}, {size(total)}, uncached",
                f"{size(ours)}/s",
                name,
                f"{size(theirs)}/s",
                ours / theirs,
                target=10,
                higher_is_better=True,
                fault=fault(*replies),
            )
        )
    return Result(lines)


def history(settings: Settings) -> Result:
    pool = texts.agent_results(settings.corpus) if settings.corpus else texts.source_files()
    steps = settings.pick(31, 2)
    news, pool = pool[:steps], pool[steps:]
    ends = list(accumulate(len(text.encode()) for text in pool))
    old = pool[: bisect_left(ends, settings.pick(400 * KB, 5 * KB)) + 1]
    with mock() as backend, gateway(settings, backend) as server:
        client = Client(server.port)
        first, *resent = (
            client.post(agent([result] for result in old + news[:count]))
            for count in range(steps + 1)
        )
        unchanged = [client.post(agent([result] for result in old + news)) for _ in range(5)]
    ours = median(reply.seconds for reply in resent)
    line = Comparison(
        f"A {size(texts.byte_count(old))} history resent with one new result",
        duration(ours),
        "its own first scan",
        duration(first.seconds),
        ours / first.seconds,
        target=0.1,
        higher_is_better=False,
        fault=fault(first, *resent),
    )
    note = (
        f"History: the new result has {median(len(text.encode()) for text in news):,.0f} bytes "
        f"(median); with nothing new, a resend takes "
        f"{duration(median(reply.seconds for reply in unchanged))}."
    )
    return Result([line], note=note)
