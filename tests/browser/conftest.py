import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app_server import App

PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, or else the one from `playwright install chromium`."""
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """A tab that fails the test if it asks any other machine for anything, or throws."""
    context, faults = browser.new_context(viewport={"width": 1400, "height": 1000}), []
    context.set_default_timeout(PATIENCE)

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(lambda url: not url.startswith("http://127.0.0.1"), refuse)

    def note(thrown):
        # A bare Event is a download that a reload, or the server's end, cut off.
        if thrown.error.message != "Event":
            faults.append(thrown.error.message)

    context.on("weberror", note)
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture
def app(tmp_path):
    with App(tmp_path) as running:
        yield running
