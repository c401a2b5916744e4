"""The backend: `mock PORT answer`, `mock PORT echo` or `mock PORT stream STREAMS EVENTS`."""

import asyncio
import sys
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from .client import CHAT, HOST, completion, event

GATHERING_SECONDS = 30


async def answer(request: web.Request) -> web.StreamResponse:
    async for _ in request.content.iter_any():
        pass
    return web.json_response(completion("Fine."))


async def echo(request: web.Request) -> web.StreamResponse:
    return web.json_response(completion((await request.json())["messages"][-1]["content"]))


def streamer(streams: int, events: int) -> Handler:
    """Sends an event a second, starting when all streams are open so that they overlap in full."""
    arrived, all_open = 0, asyncio.Event()

    async def stream(request: web.Request) -> web.StreamResponse:
        nonlocal arrived
        await request.read()
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        arrived += 1
        phase = arrived / streams
        if arrived == streams:
            all_open.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(all_open.wait(), GATHERING_SECONDS)
        all_open.set()
        clock = asyncio.get_running_loop().time
        start = clock() + phase
        for number in range(events):
            await asyncio.sleep(start + number - clock())
            await response.write(event(number))
        await response.write_eof(b"data: [DONE]\n\n")
        return response

    return stream


def main() -> None:
    port, mode, *counts = sys.argv[1:]
    handler = streamer(*map(int, counts)) if counts else {"answer": answer, "echo": echo}[mode]
    app = web.Application()
    app.router.add_post(CHAT, handler)
    web.run_app(app, host=HOST, port=int(port), backlog=2048, print=None, access_log=None)


if __name__ == "__main__":
    main()
