import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browsing import Visit
from tests.support.processes import Server
from tests.support.servers import program

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which other tests' own would clash with."""
    chromium = program("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    program("chromium")
    with Server(data_dir=tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Fails its test on a console error, or on a request to anywhere but where it was sent."""
    with browser.new_context(timezone_id="Europe/Amsterdam", viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        opened = Visit(context.new_page())
        yield opened
    assert opened.errors == []
    assert opened.outside_requests() == []
