"""Every way in which the official SDKs ask for an answer, each giving the same kind of result."""

import json
from dataclasses import dataclass, field

import anthropic
import openai
import pytest

from tests.scripted.wire import Call


@dataclass
class Result:
    text: str
    calls: list[Call] = field(default_factory=list)


class Client:
    """Both SDKs. `responses` gets each HTTP response as soon as its headers arrive."""

    def __init__(self, url, on_headers=lambda: None):
        self.responses = []
        hooks = {"response": [self.responses.append, lambda _: on_headers()]}
        options = {"event_hooks": hooks, "trust_env": False}
        self.openai = openai.OpenAI(
            base_url=f"{url}/v1", api_key="key", http_client=openai.DefaultHttpxClient(**options)
        )
        self.anthropic = anthropic.Anthropic(
            base_url=url, api_key="key", http_client=anthropic.DefaultHttpxClient(**options)
        )

    def header(self, name):
        """Of the only response, which also shows that nothing was retried."""
        (response,) = self.responses
        return response.headers.get(name)


def typed(prompt):
    return {"model": "m", "messages": [{"role": "user", "content": prompt}]}


def code_of(error):
    """Messages has no code field, so there the code starts the message."""
    if isinstance(error, anthropic.APIError):
        return error.body["error"]["message"].partition(":")[0]
    return error.code


def from_chat(completion):
    (choice,) = completion.choices
    assert choice.finish_reason in ("stop", "tool_calls")
    functions = [call.function for call in choice.message.tool_calls or []]
    calls = [Call(function.name, json.loads(function.arguments)) for function in functions]
    return Result(choice.message.content, calls)


def chat(client, prompt):
    return from_chat(client.openai.chat.completions.create(**typed(prompt)))


def chat_helper(client, prompt):
    with client.openai.chat.completions.stream(**typed(prompt)) as stream:
        text = "".join(event.delta for event in stream if event.type == "content.delta")
        result = from_chat(stream.get_final_completion())
    assert result.text == text
    return result


def from_response(response):
    assert response.status == "completed"
    items = [item for item in response.output if item.type == "function_call"]
    return Result(response.output_text, [Call(i.name, json.loads(i.arguments)) for i in items])


def responses(client, prompt):
    return from_response(client.openai.responses.create(model="m", input=prompt))


class ResponseFailed(Exception):
    """The SDK hands `response.failed` to its caller as an event, and raises nothing itself."""


def responses_helper(client, prompt):
    with client.openai.responses.stream(model="m", input=prompt) as stream:
        events = list(stream)
        text = "".join(e.delta for e in events if e.type == "response.output_text.delta")
        if events[-1].type == "response.failed":
            assert not text
            with pytest.raises(RuntimeError):
                stream.get_final_response()
            raise ResponseFailed(events[-1].response.error.message)
        result = from_response(stream.get_final_response())
    assert result.text == text
    return result


def from_message(message):
    assert message.stop_reason in ("end_turn", "tool_use")
    text = "".join(block.text for block in message.content if block.type == "text")
    return Result(text, [Call(b.name, b.input) for b in message.content if b.type == "tool_use"])


def messages(client, prompt):
    return from_message(client.anthropic.messages.create(max_tokens=99, **typed(prompt)))


def messages_helper(client, prompt):
    with client.anthropic.messages.stream(max_tokens=99, **typed(prompt)) as stream:
        text = "".join(stream.text_stream)
        result = from_message(stream.get_final_message())
    assert result.text == text
    return result


def completions(client, prompt):
    return Result(client.openai.completions.create(model="m", prompt=prompt).choices[0].text)


def completions_stream(client, prompt):
    chunks = list(client.openai.completions.create(model="m", prompt=prompt, stream=True))
    assert chunks[-1].choices[0].finish_reason == "stop"
    return Result("".join(chunk.choices[0].text for chunk in chunks))


WHOLE = [chat, responses, messages, completions]
STREAMED = [chat_helper, responses_helper, messages_helper, completions_stream]
ALL = WHOLE + STREAMED
WITH_TOOLS = [ask for ask in ALL if ask not in (completions, completions_stream)]


def each(ways):
    # The SDK marks Completions as deprecated.
    quiet = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
    asks = [pytest.param(ask, id=ask.__name__, marks=quiet) for ask in ways]
    return pytest.mark.parametrize("ask", asks)
