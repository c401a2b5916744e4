"""Requests in each protocol. Each names the model of the vendor whose protocol it is."""

from .mocks import Json

CHAT, RESPONSES, MESSAGES = ROUTES = ("/v1/chat/completions", "/v1/responses", "/v1/messages")


def typed(route: str, text: str, system: str = "Be brief.") -> Json:
    """The user types `text`."""
    user = {"role": "user", "content": text}
    if route == RESPONSES:
        return {"model": "gpt", "instructions": system, "input": [user]}
    if route == MESSAGES:
        blocks = [{"type": "text", "text": part} for part in (system, "Be kind.")]
        return {"model": "claude", "max_tokens": 9, "system": blocks, "messages": [user]}
    return {"model": "gpt", "messages": [{"role": "system", "content": system}, user]}


def tool_result(route: str, text: str) -> Json:
    """A tool has returned `text`."""
    request = typed(route, "What does the report say?")
    call = {"name": "read", "arguments": "{}"}
    if route == RESPONSES:
        request["input"] += [
            {"type": "function_call", "call_id": "c1", **call},
            {"type": "function_call_output", "call_id": "c1", "output": text},
        ]
    elif route == MESSAGES:
        use = {"type": "tool_use", "id": "c1", "name": "read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": text}
        request["messages"] += [
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
        ]
    else:
        request["messages"] += [
            {
                "role": "assistant",
                "tool_calls": [{"id": "c1", "type": "function", "function": call}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": text},
        ]
    return request
