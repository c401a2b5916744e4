import pytest
from playwright.sync_api import expect

from tests.programs import serve

from .browser import chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def gateway():
    """With the default policy. Tests that count traffic start their own."""
    with serve() as gateway:
        yield gateway


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


@pytest.fixture
def console(page, gateway):
    page.goto(gateway.admin)
    expect(page.locator("#input")).to_be_visible()
    return page
