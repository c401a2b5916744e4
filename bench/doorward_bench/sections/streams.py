"""Many streams, open together for minutes."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from ..client import CHAT, HEADERS, HOST, event, typed
from ..results import Result, duration, megabytes, met
from ..servers import gateway, mock
from ..settings import MB, Settings

SECONDS = 300
PATIENCE = 60


@dataclass
class Stream:
    opened: float = float("inf")
    closed: float = 0
    body: bytes = b""


async def listen(session: aiohttp.ClientSession, number: int) -> Stream:
    stream = Stream()
    body = typed(f"What happened in the year {1000 + number}?", stream=True)
    # A broken stream shows as its missing events.
    with suppress(aiohttp.ClientError, TimeoutError):
        async with session.post(CHAT, data=body, headers=HEADERS) as response:
            stream.opened = time.monotonic()
            async for piece in response.content.iter_any():
                stream.body += piece
    stream.closed = time.monotonic()
    return stream


async def listen_to_all(port: int, count: int, seconds: int) -> list[Stream]:
    async with aiohttp.ClientSession(
        f"http://{HOST}:{port}",
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=seconds + PATIENCE),
    ) as session:
        return await asyncio.gather(*(listen(session, number) for number in range(count)))


def measure(settings: Settings) -> Result:
    count, seconds = settings.pick((1000, SECONDS), (20, 3))
    events = [event(number) for number in range(seconds + 2)]
    with mock("stream", count, len(events)) as backend, gateway(settings, backend) as server:
        streams = asyncio.run(listen_to_all(server.port, count, seconds))
        peak = server.memory()
    sent = b"".join(events) + b"data: [DONE]\n\n"
    damaged = [stream.body for stream in streams if stream.body != sent]
    lost = sum(data not in body for body in damaged for data in events)
    together = min(s.closed for s in streams) - max(s.opened for s in streams)
    row = {
        "Streams": f"{count:,}",
        "All open for": duration(max(0, together)),
        "Events sent": f"{count * len(events):,}",
        "Events lost": f"{lost:,}",
        "Streams that differ by a byte": f"{len(damaged):,}",
        "Peak memory": megabytes(peak),
        "Target": "none lost, under 500 MB",
        "Met": met(not damaged and peak < 500 * MB and together >= seconds),
    }
    return Result(rows=[row])
