"""What real-sized conversations take on disk and in memory, and whether exporting one holds up another."""

import asyncio
import io
import json
import random
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import aiohttp
from PIL import Image

from benchmarks.harness import SIGNED, Result, greenroom, scratch, scripted_model

_CALLS, _PROMPT = 300, 300_000
_TURNS, _MESSAGE = 100, 50_000
_PHOTO_SIDE = 1155
_PAUSE_MS = 20
#: The prompt starts with the call's number, as one with the time in it would, and the history grows.
_AGENT = """
import json, os
from pathlib import Path
from openai import OpenAI

def answer(message):
    client, prompt, history = OpenAI(), Path("prompt.txt").read_text(), []
    for number in range(int(message)):
        history.append({"role": "user", "content": f"Step {number}: " + os.urandom(100).hex()})
        system = {"role": "system", "content": f"This is call {number}.\\n{prompt}"}
        reply = client.chat.completions.create(model="scripted", messages=[system, *history])
        history.append({"role": "assistant", "content": reply.choices[0].message.content})
    return "Done."
"""


def _prose(size: int, seed: int) -> str:
    """Lines of made-up words, which compress less than English or code."""
    chance = random.Random(seed)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(5000)]
    return "".join(" ".join(chance.choices(words, k=12)) + ".\n" for _ in range(size // 50))[:size]


@dataclass
class _Server:
    session: aiohttp.ClientSession
    api: str
    pid: int
    folder: Path

    async def call(self, method: str, path: str, **options: Any) -> Any:
        async with self.session.request(method, self.api + path, **options) as response:
            return await response.json()

    async def conversation(self, agent: str = "bot") -> str:
        return str((await self.call("POST", "/conversations", json={"agent_id": agent}))["id"])

    async def say(self, conversation: str, text: str) -> Any:
        turn = await self.call("POST", f"/conversations/{conversation}/turns?wait=true", json={"text": text})
        if turn["status"] != "completed":
            raise RuntimeError(turn["error"])
        return turn

    async def upload(self, path: str, name: str, data: bytes) -> Any:
        form = aiohttp.FormData()
        form.add_field("file", io.BytesIO(data), filename=name)
        return await self.call("POST", path, data=form)

    def disk_mb(self) -> float:
        """The database as it is once its log has been written into it."""
        with closing(sqlite3.connect(self.folder / "data" / "greenroom.db")) as database:
            [(size,)] = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return float(size / 1e6)

    def peak_mb(self) -> float:
        """Of the server's process since it started. Linux only."""
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    async def longest_gap_ms(self, until: asyncio.Future[Any]) -> float:
        """Between two pieces of a reply that streams meanwhile."""
        path = f"/conversations/{await self.conversation()}/turns"
        turn, times = await self.call("POST", path, json={"text": f"100000x{_PAUSE_MS}"}), []
        async with self.session.get(f"{self.api}/turns/{turn['id']}/events") as response:
            async for line in response.content:
                if b"text_appended" in line:
                    times.append(time.perf_counter())
                    if until.done() and len(times) > 1:
                        break
        await self.call("POST", f"/turns/{turn['id']}/cancel")
        return 1000 * max(later - earlier for earlier, later in pairwise(times))


@asynccontextmanager
async def _serving(folder: Path) -> AsyncIterator[_Server]:
    async with aiohttp.ClientSession(headers=SIGNED, raise_for_status=True, timeout=aiohttp.ClientTimeout()) as session:
        with greenroom(folder) as (address, pid):
            yield _Server(session, f"{address}/api/v1", pid, folder)


def _at_most(what: str, value: float, goal: float, unit: str, more: str = "") -> Result:
    return Result(what, f"{value:.1f} {unit}{more}", f"at most {goal} {unit}", value <= goal)


async def _many_calls(folder: Path) -> list[Result]:
    (folder / "agent.py").write_text(_AGENT)
    (folder / "prompt.txt").write_text(prompt := _prose(_PROMPT, 0))
    async with _serving(folder) as server:
        turn = await server.say(await server.conversation("coder"), str(_CALLS))
        models = [step for step in turn["steps"] if step["kind"] == "model"]
        kept = sum(prompt in step["request"]["messages"][0]["content"] for step in models if step["request"])
        size, peak = server.disk_mb(), server.peak_mb()
    measured = f"{kept} prompts kept, in {size:.1f} MB; the server peaked at {peak:.0f} MB"
    what = f"one turn of {_CALLS} calls with a 300 kB prompt"
    return [Result(what, measured, "all kept, in 10 MB", kept == _CALLS and size <= 10)]


async def _long_chat(folder: Path) -> list[Result]:
    async with _serving(folder) as server:
        chat, sizes = await server.conversation(), []
        for number in range(_TURNS):
            last = await server.say(chat, _prose(_MESSAGE, number))
            sizes.append(server.disk_mb())

    async def download() -> tuple[bytes, float]:
        await asyncio.sleep(0.5)
        started = time.perf_counter()
        async with server.session.get(f"{server.api}/conversations/{chat}/export") as response:
            return await response.read(), time.perf_counter() - started

    async with _serving(folder) as server:
        usual = await server.longest_gap_ms(asyncio.ensure_future(asyncio.sleep(5)))
        gap = await server.longest_gap_ms(exporting := asyncio.ensure_future(download()))
        (export, seconds), export_peak = exporting.result(), server.peak_mb()
        copy = await server.upload("/conversations/import", "chat.json", export)
        import_peak = server.peak_mb()
        turns = (await server.call("GET", f"/conversations/{copy['id']}?brief=true"))["turns"]
        if (await server.call("GET", f"/turns/{turns[-1]['id']}"))["steps"] != last["steps"]:
            raise RuntimeError("The import differs from what was exported.")
    what, few = f"{_TURNS} turns of 50 kB each", sizes[_TURNS // 10 - 1]
    return [
        _at_most(what, sizes[-1], 40, "MB"),
        _at_most(f"that, against {_TURNS // 10} turns", sizes[-1] / few, 13, "times", f" ({few:.1f} MB)"),
        _at_most(
            "memory while exporting it", export_peak, 400, "MB", f" ({len(export) / 1e6:.0f} MB in {seconds:.1f} s)"
        ),
        _at_most("memory while importing that", import_peak, 400, "MB"),
        _at_most("longest gap in another reply during the export", gap, 250, "ms", f" ({usual:.0f} ms without)"),
    ]


async def _photo(folder: Path) -> list[Result]:
    noise, photo = random.Random(0).randbytes(3 * _PHOTO_SIDE**2), io.BytesIO()
    Image.frombytes("RGB", (_PHOTO_SIDE, _PHOTO_SIDE), noise).save(photo, "PNG")
    async with _serving(folder) as server:
        chat = await server.conversation()
        await server.upload(f"/conversations/{chat}/attachments?wait=true", "photo.png", photo.getvalue())
        for number in range(31):
            last = await server.say(chat, f"Question {number}")
        if len(json.dumps(last["steps"])) < photo.tell():
            raise RuntimeError("The last request does not have the photo.")
        return [_at_most(f"a {photo.tell() / 1e6:.0f} MB photo, then 30 short turns", server.disk_mb(), 15, "MB")]


def measure() -> Iterator[Result]:
    for benchmark in (_many_calls, _long_chat, _photo):
        with scratch() as folder, scripted_model(folder) as model:
            bot = {"url": model, "protocol": "openai", "model": "scripted"}
            agents = {"bot": bot, "coder": {"python": "agent:answer"}}
            (folder / "greenroom.yaml").write_text(json.dumps({"agents": agents}))
            (folder / ".env").write_text(f"OPENAI_API_KEY=unused\nOPENAI_BASE_URL={model}\n")
            yield from asyncio.run(benchmark(folder))
