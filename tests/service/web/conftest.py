import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from web_phantoms import open_ward

ward = pytest.fixture(open_ward, name="ward")

TIMEOUT = 60_000  # milliseconds
QUIET = [
    "--disable-background-networking",
    "--disable-gpu",
    # The address bar's pop-ups are pages of their own, which cost more than the page under test.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,MediaRouter,OptimizationHints,Translate",
]
# The page's short waits: before a film counts as seen, between polls, and before a save is tried again.
QUICK_TIMERS = """{
    const later = setTimeout;
    window.setTimeout = (run, delay) => later(run, delay <= 2000 ? delay / 7 : delay);
}"""


@pytest.fixture(scope="module")
def chromium():
    """Playwright runs an event loop in this thread, so it must stop before any other module's tests."""
    expect.set_options(timeout=TIMEOUT)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path="/usr/bin/chromium", args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def serve(ward):
    """Start the ward's app on loopback, and give its address."""

    def start(**settings):
        listener = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
        server = uvicorn.Server(uvicorn.Config(ward.app(**settings), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        running.callback(thread.join)
        running.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    with ExitStack() as running:
        yield start


@pytest.fixture
def visit(chromium, serve):
    """Open a page in a browser of its own. No page may raise, break its policy or call another server.

    A test that sets the page's clock needs `real_time`.
    """
    faults = []

    def open_page(address, screen="", real_time=False, **device):
        context = contexts.enter_context(
            chromium.new_context(**{"viewport": {"width": 1140, "height": 696}} | device)
        )
        context.set_default_timeout(TIMEOUT)
        if not real_time:
            context.add_init_script(QUICK_TIMERS)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and faults.append(message.text),
        )
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address + screen)
        return page

    with ExitStack() as contexts:
        yield open_page
    assert not faults
