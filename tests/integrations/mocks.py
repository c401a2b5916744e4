"""A model server and a detector on loopback, which remember what they were sent."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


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

    def stream(self, events: Iterator[str]) -> None:
        self.begin({"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            self.wfile.write(f"{len(event):x}\r\n{event}\r\n".encode())
            self.server.gate.wait(60)
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: object) -> None:
        """Failures show what was seen."""


def answer(path: str, text: str) -> Json:
    """A whole answer in the protocol of `path`."""
    common = {"id": "a1", "model": "m", "usage": {"input_tokens": 1, "output_tokens": 1}}
    message = {"type": "message", "role": "assistant"}
    if "/messages" in path:
        content = [{"type": "text", "text": text}]
        return {**common, **message, "content": content, "stop_reason": "end_turn"}
    if "/responses" in path:
        output = [{**message, "id": "m1", "content": [{"type": "output_text", "text": text}]}]
        done = {"object": "response", "created_at": 1, "status": "completed", "usage": None}
        return {**common, **done, "output": output}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return {"id": "a1", "model": "m", "choices": [{**choice, "finish_reason": "stop"}]}


def chat_events(text: str) -> Iterator[str]:
    """A streamed Chat answer, in deltas of three characters."""
    deltas: list[Json] = [{"delta": {"content": text[i : i + 3]}} for i in range(0, len(text), 3)]
    for choice in [*deltas, {"delta": {}, "finish_reason": "stop"}]:
        chunk = {"id": "a1", "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}]}
        yield f"data: {json.dumps(chunk)}\n\n"
    yield "data: [DONE]\n\n"
