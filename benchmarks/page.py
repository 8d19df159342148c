"""The chat page in Chromium: the JavaScript that it loads, and streaming into a long conversation."""

import gzip
import statistics
from collections.abc import Iterator

import httpx
from playwright.sync_api import Browser, Response, sync_playwright

from benchmarks.harness import SIGNED, TOKEN, Result, greenroom, scratch, scripted_model
from tests.support.browser import launch_chromium, send

_RUNS = 3
_MESSAGES = 200
_WATCH_TASKS = """
window.longest = 0;
new PerformanceObserver((list) => { longest = Math.max(longest, ...list.getEntries().map((task) => task.duration)); })
  .observe({ type: "longtask" });
"""
_ENDED = "n => document.querySelectorAll('article[data-status=completed]').length === n"


def _stream(browser: Browser, server: str, api: httpx.Client, turns: int) -> tuple[float, float]:
    """Milliseconds of script for one streamed reply, and the longest task, which the browser reports only above 50."""
    conversation = api.post("/conversations", json={"agent_id": "bot"}).json()["id"]
    for _ in range(turns):
        api.post(f"/conversations/{conversation}/turns?wait=true", json={"text": "code"}).raise_for_status()
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.goto(f"{server}/?token={TOKEN}&chat={conversation}")
        page.get_by_role("textbox", name="Message", exact=True).wait_for()
        page.wait_for_timeout(3000)
        devtools = context.new_cdp_session(page)
        devtools.send("Performance.enable")

        def script_ms() -> float:
            metrics = devtools.send("Performance.getMetrics")["metrics"]
            return 1000 * float(next(each["value"] for each in metrics if each["name"] == "ScriptDuration"))

        page.evaluate(_WATCH_TASKS)
        before = script_ms()
        page.keyboard.type("6x15 code")
        page.keyboard.press("Enter")
        page.wait_for_function(_ENDED, arg=turns + 1, polling=500)
        return script_ms() - before, page.evaluate("longest")


def _script_kb(browser: Browser, server: str) -> float:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        responses: list[Response] = []
        page.on("response", lambda response: responses.append(response))
        page.goto(f"{server}/?token={TOKEN}&agent=bot")
        send(page, "Hello")
        page.wait_for_function(_ENDED, arg=1)
        page.wait_for_load_state("networkidle")
        return sum(len(gzip.compress(each.body())) for each in responses if each.url.endswith("js")) / 1000


def measure() -> Iterator[Result]:
    with (
        scratch() as folder,
        scripted_model(folder) as model,
        greenroom(folder) as (server, _),
        sync_playwright() as playwright,
    ):
        api = httpx.Client(base_url=f"{server}/api/v1", headers=SIGNED, trust_env=False, timeout=60)
        api.post("/agents", json={"name": "bot", "url": model, "limits": {"conversation_messages": 2 * _MESSAGES}})
        browser = launch_chromium(playwright)
        size = _script_kb(browser, server)
        rounds = [
            (_stream(browser, server, api, 0), _stream(browser, server, api, _MESSAGES // 2)) for _ in range(_RUNS)
        ]
    empty, full = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
    longest = max(each[1][1] for each in rounds)
    task = f"longest task {longest:.0f} ms" if longest else "no task over 50 ms"
    measured = f"{full / empty:.2f} times an empty one ({full:.0f} against {empty:.0f} ms of script), {task}"
    yield Result(
        f"streaming into {_MESSAGES} messages",
        measured,
        "at most 1.5 times, no task over 100 ms",
        full / empty <= 1.5 and longest <= 100,
    )
    yield Result(
        "JavaScript of the chat page", f"{size:.0f} kB compressed, after a first reply", "at most 250 kB", size <= 250
    )
