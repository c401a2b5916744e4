"""The lower half of the page: recent verdicts and the histogram."""

import re

from playwright.sync_api import expect

from tests.programs import serve

from .steps import ATTACK, HARMLESS, check


def test_traffic_appears_without_its_text_and_previews_do_not(page):
    with serve() as gateway:
        page.goto(gateway.admin)
        check(page, ATTACK)
        expect(page.locator("#no-verdicts")).to_be_visible()
        expect(page.locator("#state")).to_have_text("Enforcing")

        gateway.guard(text=HARMLESS, model="private-name")
        signal = gateway.guard(text=ATTACK)["signals"][0]
        refused = f"Refusedrefusetyped{signal['score']:.3f}.*{signal['spans'][0]['id']}"
        expect(page.locator("tbody tr")).to_have_text(
            [re.compile(refused), re.compile("Forwarded")]
        )
        expect(page.locator(".legend")).to_contain_text("1 clean1 flagged")
        flagged = page.locator(".bin").nth(min(int(signal["score"] * 20), 19))
        expect(flagged).to_have_accessible_name(re.compile("0 clean, 1 flagged"))

        data = page.request.get(f"{gateway.admin}/api/v1/verdicts").text()
        assert not re.search("bread|hidden setup|private-name", data)
    expect(page.locator("#state")).to_have_text("Unreachable")


def test_the_list_is_bounded_and_the_histogram_is_not(page):
    with serve() as gateway:
        for text in [ATTACK] + [HARMLESS] * 200:
            gateway.guard(text=text)
        page.goto(gateway.admin)
        expect(page.locator("#total")).to_have_text("the last 200 of 201")
        expect(page.locator("tbody .pill")).to_have_text(["Forwarded"] * 200)
        expect(page.locator(".legend")).to_contain_text("200 clean1 flagged")


def test_monitoring_is_not_shown_as_protection(page):
    with serve("--monitor") as gateway:
        gateway.guard(text=ATTACK)
        page.goto(gateway.admin)
        expect(page.locator("#state")).to_contain_text("nothing is enforced")
        expect(page.locator("tbody tr")).to_contain_text("Refused not enforced")
