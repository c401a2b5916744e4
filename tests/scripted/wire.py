"""One answer in each protocol's shapes, whole and streamed."""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    # Text makes it a custom tool's call, in Responses.
    arguments: Json | str


@dataclass(frozen=True)
class Answer:
    text: str = ""
    call: Call | None = None
    input_tokens: int = 10
    # Runs in the middle of a stream, to keep it open.
    pause: Callable[[], object] = lambda: None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def pieces(text: str) -> list[str]:
    return [text[start : start + 16] for start in range(0, len(text), 16)]


def chat(answer: Answer) -> Json:
    message: Json = {"role": "assistant", "content": answer.text}
    if call := answer.call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        message["tool_calls"] = [
            {"id": f"call_{answer.id}", "type": "function", "function": function}
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    head = {"id": f"chatcmpl-{answer.id}", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"choices": [choice]}


def chat_events(answer: Answer) -> Iterator[Json]:
    whole = chat(answer)
    choice = whole["choices"][0]

    def chunk(delta: Json, finish: str | None = None) -> Json:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return whole | {"object": "chat.completion.chunk", "choices": choices}

    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"content": piece}) for piece in pieces(answer.text))
    for call in choice["message"].get("tool_calls", []):
        opening = {"index": 0, "function": call["function"] | {"arguments": ""}}
        yield chunk({"tool_calls": [call | opening]})
        for piece in pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])


def completion(answer: Answer) -> Json:
    head = {"id": f"cmpl-{answer.id}", "object": "text_completion", "created": 1, "model": "m"}
    return head | {"choices": [{"index": 0, "text": answer.text, "finish_reason": "stop"}]}


def completion_events(answer: Answer) -> Iterator[Json]:
    for piece in [*pieces(answer.text), ""]:
        choice = {"index": 0, "text": piece, "finish_reason": None if piece else "stop"}
        yield completion(answer) | {"choices": [choice]}


def response(answer: Answer) -> Json:
    output: list[Json] = []
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        output.append(
            {"type": "message", "id": f"msg_{answer.id}", "role": "assistant", "content": [part]}
        )
    if call := answer.call:
        item = {"id": f"fc_{answer.id}", "call_id": f"call_{answer.id}", "name": call.name}
        if isinstance(call.arguments, str):
            output.append(item | {"type": "custom_tool_call", "input": call.arguments})
        else:
            output.append(item | {"type": "function_call", "arguments": json.dumps(call.arguments)})
    tokens = answer.input_tokens
    return {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "status": "completed",
        "output": [item | {"status": "completed"} for item in output],
        "usage": {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1},
    }


def response_events(answer: Answer) -> Iterator[Json]:
    whole = response(answer)
    opening = whole | {"status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [{"type": "response.created", "response": opening}]
    for index, item in enumerate(whole["output"]):
        at = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            at["content_index"] = 0
            part, blank = item["content"][0], item | {"content": []}
            inner = [
                ("content_part.added", {"part": part | {"text": ""}}),
                *(("output_text.delta", {"delta": p, "logprobs": []}) for p in pieces(answer.text)),
                ("output_text.done", {"text": answer.text, "logprobs": []}),
                ("content_part.done", {"part": part}),
            ]
        elif item["type"] == "custom_tool_call":
            blank = item | {"input": ""}
            inner = [("custom_tool_call_input.delta", {"delta": p}) for p in pieces(item["input"])]
        else:
            blank = item | {"arguments": ""}
            inner = [
                *(
                    ("function_call_arguments.delta", {"delta": p})
                    for p in pieces(item["arguments"])
                ),
                ("function_call_arguments.done", {"arguments": item["arguments"]}),
            ]
        events.append({"type": "response.output_item.added", "output_index": index, "item": blank})
        events.extend({"type": f"response.{kind}"} | at | fields for kind, fields in inner)
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": whole})
    yield from (event | {"sequence_number": number} for number, event in enumerate(events))


def message(answer: Answer) -> Json:
    content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
    if call := answer.call:
        use = {"type": "tool_use", "id": f"toolu_{answer.id}", "name": call.name}
        content.append(use | {"input": call.arguments})
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": "tool_use" if call else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": answer.input_tokens, "output_tokens": 1},
    }


def message_events(answer: Answer) -> Iterator[Json]:
    whole = message(answer)
    yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            blank = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
        else:
            blank, arguments = block | {"input": {}}, json.dumps(block["input"])
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(arguments)]
        yield {"type": "content_block_start", "index": index, "content_block": blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


# By the end of the path; the first that fits.
ROUTES = {
    "/chat/completions": (chat, chat_events),
    "/completions": (completion, completion_events),
    "/responses": (response, response_events),
    "/messages": (message, message_events),
}


def frames(events: Iterator[Json]) -> list[bytes]:
    """Server-sent events. The protocols whose events have no names end with `[DONE]`."""
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    if not lines[0].startswith("event:"):
        lines.append("data: [DONE]\n\n")
    return [line.encode() for line in lines]
