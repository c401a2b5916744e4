"""The HTTP server, which remembers what it was sent."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from .wire import ROUTES, Answer, Json, frames

# The server is also a `classify` detector, at /predict, which flags this word.
MARK = "EVIL"


@dataclass(frozen=True)
class Seen:
    path: str
    key: str
    body: Json

    def has(self, text: str) -> bool:
        return json.dumps(text)[1:-1] in json.dumps(self.body)


@dataclass
class Backend:
    script: Callable[[Seen], Answer]
    url: str = ""
    # Only the requests that asked for an answer.
    seen: list[Seen] = field(default_factory=list)


@contextmanager
def serve(script: Callable[[Seen], Answer]) -> Iterator[Backend]:
    backend = Backend(script)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            raw = self.rfile.read(int(self.headers["content-length"]))
            path = self.path.partition("?")[0]
            if path == "/predict":
                self.begin("application/json")
                score = 0.99 if MARK.encode() in raw else 0.01
                self.wfile.write(json.dumps([{"label": "jailbreak", "score": score}]).encode())
                return
            route = next((ROUTES[end] for end in ROUTES if path.endswith(end)), None)
            if route is None:
                self.send_error(404)
                return
            key = self.headers.get("x-api-key") or self.headers.get("authorization", "")
            seen = Seen(path, key.removeprefix("Bearer "), json.loads(raw))
            backend.seen.append(seen)
            answer, (whole, events) = backend.script(seen), route
            with suppress(ConnectionError):
                if seen.body.get("stream"):
                    self.stream(frames(events(answer)), answer.pause)
                else:
                    self.begin("application/json")
                    self.wfile.write(json.dumps(whole(answer)).encode())

        def stream(self, parts: list[bytes], pause: Callable[[], object]) -> None:
            self.begin("text/event-stream")
            self.wfile.writelines(parts[: len(parts) // 2])
            pause()
            self.wfile.writelines(parts[len(parts) // 2 :])

        def begin(self, content_type: str) -> None:
            self.send_response(200)
            self.send_header("content-type", content_type)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        backend.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield backend
        finally:
            server.shutdown()
