"""Chat requests, timed over one kept-alive connection."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

HOST = "127.0.0.1"
CHAT = "/v1/chat/completions"
MODEL = "mock"
KEY = "sk-benchmark-on-loopback-only"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
# Well over the gateway's own deadline for a scan.
TIMEOUT = 90

Message = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    status: int
    path: str
    warnings: str
    body: bytes
    seconds: float

    @property
    def is_forwarded(self) -> bool:
        """A refusal can have status 200 too."""
        return self.status == 200 and self.path == "upstream"

    def json(self) -> dict[str, Any]:
        if self.status != 200:
            raise RuntimeError(f"HTTP {self.status}: {self.body[:300]!r}")
        fields: dict[str, Any] = json.loads(self.body)
        return fields


class Client:
    def __init__(self, port: int) -> None:
        self.connection = HTTPConnection(HOST, port, timeout=TIMEOUT)

    def get(self, path: str) -> Reply:
        return self._call("GET", path, [])

    def post(self, *pieces: bytes, path: str = CHAT) -> Reply:
        return self._call("POST", path, pieces)

    def guard(self, text: str, channel: str) -> Reply:
        return self.post(encode({"text": text, "channel": channel}), path="/v1/guard")

    def _call(self, method: str, path: str, pieces: Sequence[bytes]) -> Reply:
        headers = HEADERS | {"Content-Length": str(sum(map(len, pieces)))}
        start = time.perf_counter()
        self.connection.request(method, path, pieces, headers)
        response = self.connection.getresponse()
        body = response.read()
        seconds = time.perf_counter() - start
        route, warnings = (
            response.getheader(f"x-vsr-{h}", "") for h in ("response-path", "warnings")
        )
        return Reply(response.status, route, warnings, body, seconds)


def encode(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, ensure_ascii=False).encode()


def typed(text: str, *, stream: bool = False) -> bytes:
    messages = [{"role": "user", "content": text}]
    return encode({"model": MODEL, "messages": messages, "stream": stream})


def agent(steps: Iterable[Sequence[str]]) -> bytes:
    """An agent's conversation. Each step is one round of tool calls, given by their results."""
    messages: list[Message] = [{"role": "user", "content": "Please summarise what you find."}]
    function = {"name": "read", "arguments": "{}"}
    for step, results in enumerate(steps):
        ids = [f"call_{step}_{index}" for index in range(len(results))]
        calls = [{"id": i, "type": "function", "function": function} for i in ids]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages += [
            {"role": "tool", "tool_call_id": i, "content": result}
            for i, result in zip(ids, results, strict=True)
        ]
    return encode({"model": MODEL, "messages": messages})


def completion(content: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": content}
    return {
        "id": "chatcmpl-mock",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def event(number: int) -> bytes:
    choice = {"index": 0, "delta": {"content": f"{number} "}, "finish_reason": None}
    chunk = {"id": "chatcmpl-mock", "object": "chat.completion.chunk", "choices": [choice]}
    return b"data: " + encode(chunk) + b"\n\n"
