"""A model server and a detector on loopback, which remember what they were sent."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.scripted import wire
from tests.scripted.wire import Answer, Json


@dataclass
class Seen:
    path: str
    headers: dict[str, str]
    body: bytes

    def json(self) -> Json:
        parsed: Json = json.loads(self.body)
        return parsed


class Mock(ThreadingHTTPServer):
    """Scores a text that holds EVIL as an attack, and answers what `reply` says.

    A stream stops after its first event for as long as `gate` is clear.
    """

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[Seen] = []
        self.gate = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self) -> None:
        self.seen.clear()
        self.reply = "Hello there."
        self.gate.set()

    def only(self) -> Seen:
        """The one request that has arrived since the last call."""
        assert len(self.seen) == 1, self.seen
        return self.seen.pop()

    def handle_error(self, request: object, client_address: object) -> None:
        """Tests hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Mock

    def do_GET(self) -> None:
        self.record()
        self.whole({"object": "list", "data": []})

    def do_DELETE(self) -> None:
        self.record()
        self.send_response(204)
        self.end_headers()

    def do_POST(self) -> None:
        seen = self.record()
        if self.path.startswith("/v1/files"):
            return self.whole({"bytes": len(seen.body)})
        request = seen.json()
        if self.path == "/v1/systemone":
            score = 0.99 if "EVIL" in json.dumps(request["state"]) else 0.01
            return self.whole({"answers": {"attack": {"probabilities": {"jailbreak": score}}}})
        if request.get("stream"):
            return self.stream(chat_events(self.server.reply))
        return self.whole(answer(self.path, self.server.reply))

    def record(self) -> Seen:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        while "transfer-encoding" in headers and (size := int(self.rfile.readline(), 16)):
            body += self.rfile.read(size + 2)[:-2]
        while "transfer-encoding" in headers and self.rfile.readline().strip():
            pass
        seen = Seen(self.path, headers, body)
        self.server.seen.append(seen)
        return seen

    def begin(self, headers: dict[str, str]) -> None:
        self.send_response(200)
        for name, value in {**headers, "x-request-id": "theirs", "x-vsr-score": "1"}.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, value: Json) -> None:
        body = json.dumps(value).encode()
        self.begin({"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)

    def stream(self, events: list[str]) -> None:
        self.begin({"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            self.wfile.write(f"{len(event):x}\r\n{event}\r\n".encode())
            self.server.gate.wait(60)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        """Failures show what was seen."""


def answer(path: str, text: str) -> Json:
    """A whole answer in the protocol of `path`."""
    whole, _ = next(shapes for end, shapes in wire.ROUTES.items() if end in path)
    return whole(Answer(text, id="a1"))


def chat_events(text: str) -> list[str]:
    """A streamed Chat answer."""
    return [frame.decode() for frame in wire.frames(wire.chat_events(Answer(text, id="a1")))]
