"""A browser, driven by Playwright. Any page error, and any request to another host, fails the test.

It is Chromium, unless `FIREFOX` names a Firefox program.
"""

import asyncio
import os
import shutil
from urllib.parse import urlsplit

import pytest

from tests.support.isolation import unavailable
from tests.support.processes import TOKEN

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LOCAL_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]
# Playwright's own profile already switches off updates, health reports and Safe Browsing.
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
# Headless Firefox has no pointer, so the page would take it for a phone. 6 means fine, and able to hover.
WITH_A_MOUSE = {"ui.primaryPointerCapabilities": 6, "ui.allPointerCapabilities": 6}
# Over BiDi, Playwright fills a field by setting its value, which React does not take for typing.
FILL_BY_TYPING = """Object.defineProperty(window, "__pw_bidiInsertText", {
  get: () => (text) => void document.execCommand("insertText", false, text),
  set() {},
})"""


def launch_chromium(playwright):
    # The headless shell draws no browser window around each page, which takes far less time.
    names = (os.environ.get("CHROMIUM", "chromium-headless-shell"), "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    return playwright.chromium.launch(executable_path=program, args=[*QUIET, *LOCAL_ONLY, "--disable-gpu"])


def launch_firefox(playwright, program):
    """The `moz-firefox` channel drives an unpatched Firefox, over WebDriver BiDi."""
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=shutil.which(program) or program,
        firefox_user_prefs={**QUIET_FIREFOX, **WITH_A_MOUSE, "dom.events.testing.asyncClipboard": True},
        # A release build ignores `services.settings.server` without this.
        env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    )


@pytest.fixture(scope="session")
def launched_browser():
    """The one browser of the run, and the event loop that Playwright drives it with."""
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        try:
            firefox = os.environ.get("FIREFOX")
            launched = launch_firefox(playwright, firefox) if firefox else launch_chromium(playwright)
        except Error as error:
            unavailable(f"The browser did not start: {error}")
        loop = asyncio.get_running_loop()
        yield launched, loop
        asyncio._set_running_loop(loop)
        launched.close()


@pytest.fixture
def browser(launched_browser):
    """Playwright leaves its loop marked as running between calls, which would block the async tests that follow."""
    launched, loop = launched_browser
    asyncio._set_running_loop(loop)
    yield launched
    asyncio._set_running_loop(None)


@pytest.fixture
def open_page(browser):
    """`open_page(server, path="/", token=TOKEN, **context_options)` signs in and returns the page."""
    contexts, problems = [], []

    def note_foreign(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost", None):
            problems.append(f"request to {request.url}")

    def note_error(error):
        # Firefox reports a refused WebSocket as if a script had failed.
        if "establish a connection to the server at ws://127.0.0.1" not in str(error.error):
            problems.append(str(error.error))

    def start(server, path="/", token=TOKEN, **options):
        context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options})
        if browser.browser_type.name == "firefox":
            context.add_init_script(FILL_BY_TYPING)
        # No other host resolves, so such a request fails unless the test answers it itself.
        context.on("requestfailed", note_foreign)
        context.on("weberror", note_error)
        contexts.append(context)
        page = context.new_page()
        page.goto(f"{server.url}{path}{'&' if '?' in path else '?'}token={token}" if token else f"{server.url}{path}")
        return page

    yield start
    for context in contexts:
        context.close()
    assert problems == []


def allow_clipboard(page):
    """Firefox has no such permission, and is launched with the clipboard open instead."""
    if page.context.browser.browser_type.name == "chromium":
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])


def send(page, text):
    page.get_by_role("textbox", name="Message", exact=True).fill(text)
    page.get_by_role("button", name="Send", exact=True).click()
