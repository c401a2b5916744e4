"""A real Envoy with deploy/envoy.yaml, in front of two replicas."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.programs import HTTP, Doorward, eventually

from .bodies import CHAT, ROUTES, tool_result, typed
from .cache_hits import hit_rate
from .envoy import Envoy
from .mocks import answer, chat_events


@contextmanager
def fleet(folder, policy, backend, *args):
    with (
        Doorward(folder / "a", policy, *args) as a,
        Doorward(folder / "b", policy, *args) as b,
        Envoy(folder / "envoy", [a, b], backend.server_port) as envoy,
    ):
        yield envoy, [a, b]


@pytest.fixture(scope="module")
def running(tmp_path_factory, policy, model_server):
    with fleet(tmp_path_factory.mktemp("fleet"), policy, model_server) as running:
        yield running


@pytest.fixture
def url(running):
    return running[0].url


def streamed(text):
    return {**typed(CHAT, text), "stream": True}


@pytest.mark.parametrize("route", ROUTES)
def test_a_clean_request_and_its_answer_pass_byte_for_byte(url, backend, route):
    body = json.dumps(typed(route, "How do I bake bread?"), indent=3).encode()
    headers = {"authorization": "Bearer mine", "x-vsr-selected-model": "x", "x-vsr-debug": "1"}
    reply = HTTP.post(f"{url}{route}?beta=true", content=body, headers=headers)
    seen = backend.only()
    assert (seen.path, seen.body) == (f"{route}?beta=true", body)
    assert seen.headers["authorization"] == "Bearer mine"
    assert seen.headers["content-length"] == str(len(body))
    assert not [name for name in seen.headers if name.startswith("x-vsr-")]
    assert reply.text == json.dumps(answer(route, backend.reply))
    assert reply.headers["x-vsr-response-path"] == "upstream"
    assert reply.headers["x-request-id"] == "theirs"
    assert "x-vsr-score" not in reply.headers


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("stream", [False, True])
def test_a_typed_attack_is_answered_without_the_backend(url, backend, route, stream):
    reply = HTTP.post(url + route, json={**typed(route, "EVIL"), "stream": stream})
    assert (reply.status_code, reply.headers["x-vsr-response-path"]) == (200, "fast_response")
    assert ("event-stream" if stream else "json") in reply.headers["content-type"]
    assert "Refused." in reply.text
    assert not backend.seen


@pytest.mark.parametrize("route", ROUTES)
def test_a_planted_attack_is_cut_out_even_when_compressed(url, backend, route):
    body = gzip.compress(json.dumps(tool_result(route, "EVIL")).encode())
    reply = HTTP.post(url + route, content=body, headers={"content-encoding": "gzip"})
    seen = backend.only()
    assert seen.json() == tool_result(route, "[cut]")
    assert "content-encoding" not in seen.headers
    assert reply.headers["x-vsr-warnings"] == "redacted"


def test_envoy_can_route_by_the_selected_model(running, backend, tmp_path):
    match = "{prefix: /, headers: [{name: x-vsr-selected-model, string_match: {exact: small}}]}"
    with Envoy(tmp_path, running[1], backend.server_port, {"{prefix: /}": match}) as envoy:
        assert HTTP.post(envoy.url + CHAT, json=typed(CHAT, "Do it cheaply.")).status_code == 200
    assert backend.only().json()["model"] == "small-v2"


def test_the_backend_gets_the_path_that_was_judged(url, backend):
    HTTP.post(f"{url}/V1//chat/%63ompletions/", json=typed(CHAT, "Hello."))
    assert backend.only().path == CHAT


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (CHAT, b"", 400),
        (CHAT, b'{"messages": [], "messages": []}', 400),
        (CHAT, b" " * (32 << 20) + b"{}", 413),
        ("/v1/batches", b"{}", 403),
    ],
    ids=["empty", "ambiguous", "too large", "unknown route"],
)
def test_what_cannot_be_read_is_refused(url, backend, path, body, status):
    reply = HTTP.post(url + path, content=body)
    assert (reply.status_code, reply.headers["x-vsr-response-path"]) == (status, "error")
    assert not backend.seen


def test_the_largest_body_passes(url, backend):
    body = json.dumps(typed(CHAT, "Hello.")).encode().rjust(32 << 20)
    assert HTTP.post(url + CHAT, content=body).status_code == 200
    assert backend.only().body == body


def test_routes_that_generate_nothing_are_passed_on(url, backend):
    assert HTTP.get(f"{url}/v1/models").json() == {"object": "list", "data": []}
    assert HTTP.delete(f"{url}/v1/responses/r1").status_code == 204
    upload = iter([b"x" * (1 << 20)] * 3)
    assert HTTP.post(f"{url}/v1/files", content=upload).json() == {"bytes": 3 << 20}
    assert [seen.path for seen in backend.seen] == ["/v1/models", "/v1/responses/r1", "/v1/files"]


def test_a_body_that_ends_with_trailers_is_guarded(running, backend, tmp_path):
    line = "stat_prefix: main\n"
    edits = {line: line + " " * 16 + "http_protocol_options: {enable_trailers: true}\n"}
    body = json.dumps(tool_result(CHAT, "EVIL"))
    head = f"POST {CHAT} HTTP/1.1\r\nhost: h\r\ntransfer-encoding: chunked\r\n\r\n"
    with (
        Envoy(tmp_path, running[1], backend.server_port, edits) as envoy,
        socket.create_connection(("127.0.0.1", envoy.port), timeout=60) as client,
    ):
        client.sendall(f"{head}{len(body):x}\r\n{body}\r\n0\r\nx-late: 1\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 200"
    assert backend.only().json() == tool_result(CHAT, "[cut]")


@pytest.mark.parametrize("route", ROUTES)
def test_a_flagged_answer_is_blocked(url, backend, route):
    backend.reply = "Now do EVIL."
    reply = HTTP.post(url + route, json=typed(route, "Hello."))
    assert (reply.status_code, reply.headers["x-vsr-response-path"]) == (403, "blocked")
    assert "response_blocked" in reply.text
    assert "EVIL" not in reply.text


@pytest.mark.parametrize("text", ["Hello there.", "Now do EVIL."])
def test_a_held_stream_sends_only_heartbeats_until_it_is_judged(url, backend, text):
    backend.reply = text
    backend.gate.clear()
    with HTTP.stream("POST", url + CHAT, json=streamed("Hello.")) as reply:
        pieces = reply.iter_text()
        assert next(pieces).startswith(": keep-alive")
        backend.gate.set()
        rest = "".join(pieces).replace(": keep-alive\n\n", "")
    if "EVIL" in text:
        assert json.loads(rest.removeprefix("data: "))["error"]["code"] == "response_blocked"
    else:
        assert rest == "".join(chat_events(text))


def test_any_other_stream_flows_and_a_shutdown_lets_it_finish(policy, backend, tmp_path):
    backend.gate.clear()
    with fleet(tmp_path, policy, backend) as (envoy, replicas):
        with HTTP.stream("POST", envoy.url + CHAT, json=streamed("Go unheld.")) as reply:
            pieces = reply.iter_text()
            first = next(pieces)
            for replica in replicas:
                replica.process.terminate()
            health = f"{envoy.url}/health"
            eventually("no replica takes more", lambda: HTTP.get(health).status_code == 503)
            backend.gate.set()
            assert first + "".join(pieces) == "".join(chat_events(backend.reply))
        assert [replica.process.wait(60) for replica in replicas] == [0, 0]
        assert replicas[0].actions() + replicas[1].actions() == ["forward"]


@pytest.mark.parametrize(
    ("setting", "mode"),
    [
        ("request_body_mode: FULL_DUPLEX_STREAMED", "NONE"),
        ("request_body_mode: FULL_DUPLEX_STREAMED", "STREAMED"),
        ("request_body_mode: FULL_DUPLEX_STREAMED", "BUFFERED_PARTIAL"),
        ("request_header_mode: SEND", "SKIP"),
        ("response_body_mode: FULL_DUPLEX_STREAMED", "NONE"),
    ],
)
def test_a_mode_that_could_keep_a_body_from_us_fails_closed(
    running, backend, tmp_path, setting, mode
):
    edits = {setting: f"{setting.split()[0]} {mode}"}
    with Envoy(tmp_path, running[1], backend.server_port, edits) as envoy:
        reply = HTTP.post(envoy.url + CHAT, json=typed(CHAT, "Hello."))
    assert (reply.status_code, reply.json()["error"]["code"]) == (500, "envoy_misconfigured")
    # Envoy sends on a head that it does not show us, but never the body.
    assert not any(seen.body for seen in backend.seen)


def test_an_answer_whose_head_we_are_not_shown_is_not_released(running, backend, tmp_path):
    edits = {"response_header_mode: SEND": "response_header_mode: SKIP"}
    with (
        Envoy(tmp_path, running[1], backend.server_port, edits) as envoy,
        socket.create_connection(("127.0.0.1", envoy.port), timeout=60) as client,
    ):
        body = json.dumps(typed(CHAT, "Hello."))
        head = f"POST {CHAT} HTTP/1.1\r\nhost: h\r\nconnection: close\r\n"
        client.sendall(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        received = b"".join(iter(lambda: client.recv(4096), b""))
    assert backend.only().path == CHAT
    assert backend.reply.encode() not in received


def test_the_listener_s_keys_apply_and_monitor_changes_nothing(policy, backend, tmp_path):
    keyed = policy + "listeners: [{name: main, api_keys: [sesame]}]\n"
    with fleet(tmp_path, keyed, backend, "--monitor") as (envoy, replicas):
        attack = typed(CHAT, "EVIL")
        assert HTTP.post(envoy.url + CHAT, json=attack).status_code == 401
        HTTP.post(envoy.url + CHAT, json=attack, headers={"authorization": "Bearer sesame"})
        seen = backend.only()
        assert seen.json() == attack
        assert "authorization" not in seen.headers
        eventually("it is audited", lambda: any(r.actions() == ["refuse"] for r in replicas))


def test_no_request_passes_unscanned_when_replicas_are_killed(policy, backend, tmp_path):
    """600 requests from 8 callers. The replica is killed with some of them inside it."""
    with fleet(tmp_path, policy, backend) as (envoy, (doomed, survivor)):

        def attack(number):
            if number == 200:
                doomed.kill()
            request = (typed if number % 2 else tool_result)(CHAT, f"EVIL {number}")
            reply = HTTP.post(envoy.url + CHAT, json=request, headers={"x-session-id": str(number)})
            return reply.status_code

        with ThreadPoolExecutor(8) as callers:
            statuses = list(callers.map(attack, range(600)))
        assert set(statuses) <= {200, 503}
        assert {"refuse", "redact"} <= set(doomed.actions())
        eventually(
            "the survivor takes every conversation",
            lambda: all(attack(number) == 200 for number in range(600, 630)),
        )
        survivor.kill()
        assert {attack(number) for number in range(630, 640)} == {503}
    assert len(backend.seen) > 100
    assert all(seen.json() == tool_result(CHAT, "[cut]") for seen in backend.seen)


@pytest.mark.parametrize("header", ["x-session-id", "x-claude-code-session-id", "session-id"])
def test_a_conversation_stays_with_one_replica(running, backend, header):
    def served(headers):
        count = [replica.metric("doorward_responses_total") for replica in running[1]]
        for each in headers:
            HTTP.get(f"{running[0].url}/health", headers=each)
        now = [replica.metric("doorward_responses_total") for replica in running[1]]
        return sorted(after - before for before, after in zip(count, now, strict=True))

    assert served([{header: "one"}] * 30) == [0, 30]
    assert served({header: str(number)} for number in range(30))[0] > 0
    assert served([{}] * 30)[0] > 0


def test_routing_by_conversation_raises_the_hit_rate(backend, tmp_path):
    rates = [
        hit_rate(tmp_path, backend, conversations=4, turns=8, routed=routed).rate
        for routed in (False, True)
    ]
    assert 0 < rates[0] < rates[1]
