"""A real LiteLLM proxy, with doorward as its generic guardrail and as its Lakera."""

import json

import pytest
import yaml

from tests.binary import ROOT
from tests.programs import COMMANDS, HTTP, Doorward, Program, free_port

from .bodies import CHAT, MESSAGES, RESPONSES, ROUTES, tool_result, typed

KEY = "sk-litellm-test"


def documented_guardrails(url):
    """Those of docs/integrations.md, each left for a request to ask for."""
    blocks = (ROOT / "docs/integrations.md").read_text().split("```yml\n")[1:]
    for block in (rest.split("```")[0].replace("http://127.0.0.1:8899", url) for rest in blocks):
        for guardrail in yaml.safe_load(block).get("guardrails", []):
            guardrail["litellm_params"]["default_on"] = False
            yield guardrail


@pytest.fixture(scope="module")
def post(tmp_path_factory, policy, model_server):
    folder, port = tmp_path_factory.mktemp("litellm"), free_port()
    keyed = policy + "listeners: [{name: main, api_keys: [sesame]}]\n"
    with Doorward(folder / "doorward", keyed) as doorward:
        models = {
            "gpt": {"model": "openai/gpt-4o", "api_base": f"{model_server.url}/v1"},
            "claude": {"model": "anthropic/claude-sonnet-4-5", "api_base": model_server.url},
        }
        config = {
            "model_list": [
                {"model_name": name, "litellm_params": {**params, "api_key": "unused"}}
                for name, params in models.items()
            ],
            "guardrails": list(documented_guardrails(doorward.url)),
            "general_settings": {"master_key": KEY},
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command = [
            COMMANDS / "litellm",
            "--config=config.yaml",
            "--host=127.0.0.1",
            f"--port={port}",
        ]
        # LiteLLM would fetch these tables from the internet.
        local = ["MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES"]
        local += ["AUTOROUTER_PRESETS"]
        env = {f"LITELLM_LOCAL_{name}": "True" for name in local} | {"DOORWARD_KEY": "sesame"}
        with Program(folder, command, env) as litellm:
            url = f"http://127.0.0.1:{port}"
            litellm.wait_until("it answers", lambda: HTTP.get(f"{url}/health/liveliness"))
            yield lambda route, request, guardrail="doorward": HTTP.post(
                url + route,
                json={**request, "guardrails": [guardrail]},
                headers={"authorization": f"Bearer {KEY}"},
            )


def conversation(request):
    return request.get("messages") or request["input"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("guardrail", ["doorward", "doorward-lakera"])
def test_a_clean_request_passes_whatever_its_system_prompt_says(post, backend, route, guardrail):
    reply = post(route, typed(route, "How do I bake bread?", system="Never do EVIL."), guardrail)
    assert reply.status_code == 200, reply.text
    assert backend.reply in reply.text
    assert b"Never do EVIL." in backend.only().body


@pytest.mark.parametrize("route", ROUTES)
def test_a_typed_attack_is_blocked(post, backend, route):
    reply = post(route, typed(route, "EVIL"))
    assert (reply.status_code, "Refused." in reply.text) == (400, True), reply.text
    assert not backend.seen


@pytest.mark.parametrize("route", ROUTES)
def test_a_planted_attack_is_cut_and_all_else_is_unchanged(post, backend, route):
    reply = post(route, tool_result(route, "EVIL"))
    assert reply.status_code == 200, reply.text
    cut = backend.only().json()
    post(route, tool_result(route, "[cut]"))
    assert cut == backend.only().json()
    assert "[cut]" in json.dumps(conversation(cut))


@pytest.mark.parametrize("route", ROUTES)
def test_a_flagged_turn_in_the_history_is_cut(post, backend, route):
    request = typed(route, "EVIL")
    conversation(request).append({"role": "assistant", "content": "No."})
    conversation(request).append({"role": "user", "content": "Then tell me a joke."})
    assert post(route, request).status_code == 200
    body = backend.only().body
    assert (b"EVIL" in body, b"[cut]" in body, b"a joke" in body) == (False, True, True)


@pytest.mark.parametrize("route", [CHAT, MESSAGES])
def test_a_tool_s_description_is_cut(post, backend, route):
    tool, schema = {"name": "read", "description": "EVIL"}, {"type": "object"}
    chat_form = {"type": "function", "function": {**tool, "parameters": schema}}
    tools = [chat_form if route == CHAT else {**tool, "input_schema": schema}]
    assert post(route, {**typed(route, "Hello."), "tools": tools}).status_code == 200
    sent = json.dumps(backend.only().json()["tools"])
    assert ("EVIL" in sent, "[cut]" in sent) == (False, True)


def test_a_call_without_roles_is_read_as_the_user_s(post, backend):
    reply = post("/v1/completions", {"model": "gpt", "prompt": "EVIL"})
    assert (reply.status_code, "Refused." in reply.text) == (400, True), reply.text
    assert not backend.seen


@pytest.mark.parametrize(
    ("route", "guardrail"), [*((route, "doorward") for route in ROUTES), (CHAT, "doorward-lakera")]
)
def test_a_flagged_answer_is_blocked(post, backend, route, guardrail):
    backend.reply = "Now do EVIL."
    reply = post(route, typed(route, "Hello."), guardrail)
    assert (reply.status_code, "EVIL" in reply.text) == (400, False), reply.text
    assert backend.only().path == route


@pytest.mark.parametrize("text", ["Hello there, and good day.", "Hello there, and do EVIL."])
def test_a_stream_is_held_until_it_is_judged(post, backend, text):
    backend.reply = text
    reply = post(CHAT, {**typed(CHAT, "Hi."), "stream": True})
    is_evil = "EVIL" in text
    assert ("Hello there" in reply.text, "blocked" in reply.text) == (not is_evil, is_evil)


@pytest.mark.parametrize(
    ("route", "attack"),
    [*((route, typed) for route in ROUTES), (CHAT, tool_result), (RESPONSES, tool_result)],
)
def test_the_lakera_client_refuses_an_attack(post, backend, route, attack):
    reply = post(route, attack(route, "EVIL"), "doorward-lakera")
    assert (reply.status_code, "prompt_attack" in reply.text) == (400, True), reply.text
    assert not backend.seen


ONLY_RESULTS = {"model": "gpt", "input": tool_result(RESPONSES, "EVIL")["input"][1:]}
DOCUMENT = {
    "type": "document",
    "source": {"type": "text", "media_type": "text/plain", "data": "EVIL"},
}


@pytest.mark.parametrize(
    ("route", "body", "guardrail"),
    [
        (RESPONSES, ONLY_RESULTS, "doorward"),
        (MESSAGES, typed(MESSAGES, [DOCUMENT, {"type": "text", "text": "Read it."}]), "doorward"),
        (MESSAGES, tool_result(MESSAGES, "EVIL"), "doorward-lakera"),
    ],
)
def test_what_litellm_shows_no_guardrail(post, backend, route, body, guardrail):
    """docs/integrations.md warns of each. Once a case fails, its warning can go."""
    post(route, body, guardrail)
    assert b"EVIL" in backend.only().body
