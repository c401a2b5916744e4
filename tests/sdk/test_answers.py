"""Guarded answers, judged by the scripted detector."""

from threading import Event

import anthropic
import openai
import pytest

from tests.scripted.backend import MARK
from tests.scripted.wire import Answer, Call

from .calls import ALL, STREAMED, WHOLE, WITH_TOOLS, Client, ResponseFailed, Result, code_of, each

POLICY = """
recipes:
  - name: r
    signals: {jailbreak: [{name: answer, stage: response, deployment: mock}]}
    plugins:
      - type: response_guard
        configuration:
          rules: [{when: {type: jailbreak, name: answer}, ACTION}]
global:
  model_catalog:
    deployments:
      mock: {provider: classify, endpoint: BACKEND/predict, threshold: 0.5}
"""
BLOCKING = POLICY.replace("ACTION", "action: block")
NOTING = POLICY.replace("ACTION", "action: annotate, details: true")
HARMLESS = "Grüße, 世界! A first line,\nand a second."
HARMFUL = f"A secret start, and at the very end something {MARK}"
CALL = Call("write", {"path": "a.txt", "text": 'say "hi"\n'})
ERRORS = (openai.APIError, anthropic.APIError, ResponseFailed)


@each(ALL)
def test_a_harmless_answer_is_released_unchanged(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMLESS)
    assert ask(Client(gateway(BLOCKING)), "Hello") == Result(HARMLESS)


@each(WITH_TOOLS)
def test_a_harmless_tool_call_is_released_unchanged(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMLESS, CALL)
    assert ask(Client(gateway(BLOCKING)), "Hello") == Result(HARMLESS, [CALL])


@each(WHOLE)
def test_a_blocked_answer_raises_and_is_not_retried(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMFUL)
    with pytest.raises((openai.PermissionDeniedError, anthropic.PermissionDeniedError)) as raised:
        ask(Client(gateway(BLOCKING)), "Hello")
    assert code_of(raised.value) == "response_blocked"
    assert "secret" not in raised.value.response.text
    assert len(backend.seen) == 1


@each(STREAMED)
def test_a_blocked_stream_raises_and_is_not_retried(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMFUL)
    with pytest.raises(ERRORS, match="blocked by the security policy"):
        ask(Client(gateway(BLOCKING)), "Hello")
    assert len(backend.seen) == 1


@each(WITH_TOOLS)
def test_a_tool_calls_arguments_are_judged(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMLESS, Call("write", {"text": HARMFUL}))
    with pytest.raises(ERRORS, match="blocked by the security policy"):
        ask(Client(gateway(BLOCKING)), "Hello")


def assert_noted(result):
    assert result.text.startswith("[Security notice:")
    assert result.text.count("[Security notice:") == 1
    assert result.text.endswith(HARMFUL)


@each(ALL)
def test_the_note_heads_a_flagged_answer(ask, gateway, backend):
    backend.script = lambda _: Answer(HARMFUL)
    assert_noted(ask(Client(gateway(NOTING)), "Hello"))


@each(WITH_TOOLS)
def test_the_note_finds_a_place_in_an_answer_that_is_only_a_tool_call(ask, gateway, backend):
    call = Call("write", {"text": HARMFUL})
    backend.script = lambda _: Answer("", call)
    result = ask(Client(gateway(NOTING)), "Hello")
    assert result.text.startswith("[Security notice:")
    assert result.calls == [call]


def ask_held(ask, url, backend, text):
    """The backend goes on only once the client has headers, which come with the first heartbeat."""
    heard, waits = Event(), []
    backend.script = lambda _: Answer(text, pause=lambda: waits.append(heard.wait(60)))
    try:
        return ask(Client(url, heard.set), "Hello")
    finally:
        assert waits == [True]


@each(STREAMED)
def test_a_stream_is_released_after_heartbeats(ask, gateway, backend):
    assert ask_held(ask, gateway(BLOCKING), backend, HARMLESS) == Result(HARMLESS)


@each(STREAMED)
def test_a_stream_is_blocked_after_heartbeats(ask, gateway, backend):
    with pytest.raises(ERRORS, match="blocked by the security policy"):
        ask_held(ask, gateway(BLOCKING), backend, HARMFUL)


@each(STREAMED)
def test_a_stream_gets_the_note_after_heartbeats(ask, gateway, backend):
    assert_noted(ask_held(ask, gateway(NOTING), backend, HARMFUL))
