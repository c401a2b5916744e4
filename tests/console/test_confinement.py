"""Hostile text, other sites and the key."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import Error, expect

from tests.programs import serve

from .browser import REBOUND_HOST
from .steps import ATTACK, HARMLESS, check

HOSTILE = '</mark><img src=x onerror="window.owned=1"><script>window.owned=1</script>&amp;'
DATA = ["/metrics", "/api/v1/verdicts"]
PREVIEW = "/api/v1/routing/preview"


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<title>Another site</title>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_hostile_text_stays_text(page, tmp_path):
    rule = {"name": HOSTILE, "predicate": {"gte": 0.000001}}
    decision = {
        "name": HOSTILE,
        "rules": {"type": "jailbreak", "name": HOSTILE},
        "plugins": [{"type": "fast_response", "configuration": {"message": HOSTILE}}],
    }
    recipe = {"name": "r", "signals": {"jailbreak": [rule]}, "decisions": [decision]}
    (tmp_path / "policy.yaml").write_text(json.dumps({"recipes": [recipe]}))
    with serve("--config", str(tmp_path / "policy.yaml")) as gateway:
        text = f"{ATTACK[:-1]} {HOSTILE}"
        gateway.guard(text=text)
        page.goto(gateway.admin)
        check(page, text)
        assert page.locator(".body").text_content() == text
        for place in [".banner", ".fate", ".rule", ".why", "tbody tr"]:
            expect(page.locator(place).first).to_contain_text(HOSTILE)
        expect(page.locator("main img, main script")).to_have_count(0)
        assert page.evaluate("window.owned") is None


def test_the_page_can_neither_parse_markup_nor_reach_outside(page, gateway, other_site):
    loaded, complaints = [], []
    page.on("response", lambda response: loaded.append(response))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(gateway.admin)
    check(page, ATTACK)
    assert complaints == []
    for response in loaded:
        assert response.ok and response.url.startswith(gateway.admin)
        assert response.headers["x-content-type-options"] == "nosniff"

    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("html => { document.body.innerHTML = html }", HOSTILE)
    with pytest.raises(Error, match="Failed to fetch"):
        page.evaluate("url => fetch(url, {mode: 'no-cors'})", other_site)


def test_another_site_can_neither_read_nor_drive_nor_frame_it(page, gateway, other_site):
    page.goto(other_site)
    for path in ["/", "/console/main.js", *DATA]:
        for mode in ["cors", "no-cors"]:
            with pytest.raises(Error, match="Failed to fetch"):
                page.evaluate("([url, mode]) => fetch(url, {mode})", [gateway.admin + path, mode])

    frame = """url => new Promise(onload => document.body.append(
        Object.assign(document.createElement('iframe'), {src: url, onload})))"""
    with page.expect_event("requestfailed", lambda r: r.is_navigation_request()) as framing:
        page.evaluate(frame, gateway.admin)
    assert "BLOCKED_BY_RESPONSE" in framing.value.failure

    post = """action => document.body.appendChild(
        Object.assign(document.createElement('form'), {action, method: 'post'})).submit()"""
    with page.expect_response(f"**{PREVIEW}") as response:
        page.evaluate(post, gateway.admin + PREVIEW)
    assert response.value.status == 403


def test_a_site_that_points_its_name_here_gets_nothing(page, gateway):
    rebound = gateway.admin.replace("127.0.0.1", REBOUND_HOST)
    assert [page.goto(rebound + path).status for path in ["/", *DATA]] == [403] * 3


def test_data_needs_the_key_and_the_page_forgets_it(page):
    with serve("--admin-key", "芝麻 open") as gateway:
        gateway.guard(text=HARMLESS)
        assert [page.request.get(gateway.admin + path).status for path in DATA] == [401] * 2
        assert page.request.post(gateway.admin + PREVIEW, data={"text": "a"}).status == 401

        page.goto(gateway.admin)
        key = page.get_by_label("Admin key")
        expect(key).to_be_focused()
        key.fill("wrong")
        key.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the key.")
        expect(page.locator("#console")).to_be_hidden()

        key.fill("芝麻 open")
        key.press("Enter")
        expect(page.locator("tbody tr")).to_have_count(1)
        assert check(page, ATTACK)["flagged"]
        assert page.context.storage_state() == {"cookies": [], "origins": []}
        assert (page.evaluate("sessionStorage.length"), page.url) == (0, f"{gateway.admin}/")

        page.reload()
        expect(key).to_be_visible()
        expect(key).to_be_empty()
        expect(page.locator("tbody tr")).to_have_count(0)
