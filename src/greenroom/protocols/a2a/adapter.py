import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.values import JsonObject, new_id
from greenroom.net.http_errors import cut_short
from greenroom.net.response import json_frames
from greenroom.protocols.a2a.client import (
    JSON_RPC,
    Client,
    Interface,
    card_urls,
    interface_of,
    is_card,
    offers_in,
    send_params,
)
from greenroom.protocols.a2a.decoder import TASK_NOT_FOUND, TaskDecoder
from greenroom.protocols.adapter import Match, Request, on_abandon
from greenroom.protocols.common import held
from greenroom.protocols.common.options import ANY_MEDIA, FileOptions, FrameworkAdapter, framework_abilities

_FIRST_POLL_S, _SLOWEST_POLL_S = 0.03, 1.0
_MOST_EXAMPLES = 6


class A2aOptions(FileOptions):
    version: Literal["0.3", "1.0"] | None = Field(default=None, description="By default, the newest on the card.")
    binding: Literal["JSONRPC", "HTTP+JSON"] | None = Field(default=None, description="By default, JSON-RPC.")
    endpoint: str | None = Field(default=None, description="Where messages go, when the card's address is wrong.")
    blocking: bool = Field(default=False, description="Wait for a whole reply in one call, and do not poll for it.")


class A2aAdapter(FrameworkAdapter):
    label = "A2A"
    abilities = framework_abilities(history="agent", forks=False, file_types=ANY_MEDIA, tool_calls_optional=True)

    async def probe(self) -> Match | None:
        card, card_url = await self._card()
        if not card:
            return None
        # A card at the root says little about a route elsewhere on the server.
        here, path = self.url.partition("?")[0].rstrip("/"), urlsplit(self.url).path.rstrip("/")
        offers, skills = offers_in(card), loose.objects(card.get("skills"))
        certain = card_url.startswith(here) or any(each.urls[0].rstrip("/").endswith(path) for each in offers)
        examples = [each for skill in skills for each in loose.strings(skill.get("examples"))][:_MOST_EXAMPLES]
        return Match(certain=certain, evidence="an agent card", name=loose.string(card.get("name")), examples=examples)

    async def probe_by_posting(self) -> Match | None:
        async with self.transport.open("POST", self.url, json={}, check=False) as response:
            answer = loose.as_object(jsontext.parse_or_text(await response.text()))
        if answer.get("jsonrpc") == "2.0" and "error" in answer:
            return Match(certain=False, evidence="an empty POST got a JSON-RPC error")
        return await self.probe()

    async def run(self, request: Request, reply: Reply) -> None:
        options, session = self.options(A2aOptions), request.session or {}
        card, card_url = await self._card()
        client = Client(self.transport, await self._interface(card, card_url, options))
        streams = self.agent.stream and bool(loose.object_at(card, "capabilities").get("streaming"))
        # A whole reply is polled for, since a call that waits gives no task id for Stop to cancel.
        params = send_params(request, self.agent, client.interface, card, None if streams else options.blocking)
        if request.message:
            decoder = TaskDecoder(reply)
        else:
            decoder = TaskDecoder(reply, session.get("task"), session.get("artifacts", ()))

        async def cancel() -> None:
            if decoder.task_id:
                await client.about_task("cancel", decoder.task_id)

        async with on_abandon(cancel):
            with held.expiry(session.get("id", ""), "task not found"):
                await _send(client, params, decoder, streams)
            if not (decoder.finished or decoder.has_message):
                await _poll(client, decoder, reply)
        decoder.text.finish()

    async def _card(self) -> tuple[JsonObject, str]:
        for url in card_urls(self.url):
            try:
                found = await self.transport.json("GET", url)
            except TurnError as error:
                if error.kind in ("connection", "address_refused"):
                    raise
                continue
            if is_card(found):
                return found, url
        return {}, ""

    async def _interface(self, card: JsonObject, card_url: str, options: A2aOptions) -> Interface:
        if card:
            offered = interface_of(card, card_url, options.binding, options.version)
            return replace(offered, urls=(options.endpoint,)) if options.endpoint else offered
        guess = Interface((options.endpoint or self.url,), options.binding or JSON_RPC, is_v1=True)
        if options.version or guess.binding != JSON_RPC:
            return replace(guess, is_v1=options.version != "0.3")
        # Asking for a task that cannot exist starts nothing, and only the right dialect knows the method.
        with suppress(TurnError):
            answer = await Client(self.transport, guess).about_task("get", new_id())
            if loose.object_at(answer, "error").get("code") == TASK_NOT_FOUND:
                return guess
        return replace(guess, is_v1=False)


async def _send(client: Client, params: JsonObject, decoder: TaskDecoder, streams: bool) -> None:
    try:
        async with client.open("stream" if streams else "send", params) as response:
            async for _, frame in json_frames(response):
                decoder.feed(frame, may_be_stale=True)
                if decoder.finished or decoder.stream_is_over:
                    return
    except TurnError as error:
        # The task outlives its stream, so polling may still bring the rest.
        if error.kind != "incomplete_reply" or not decoder.task_id or decoder.has_message:
            raise


async def _poll(client: Client, decoder: TaskDecoder, reply: Reply) -> None:
    seconds, last_task = _FIRST_POLL_S, None
    while not decoder.finished:
        await asyncio.sleep(seconds)
        seconds = min(seconds * 1.5, _SLOWEST_POLL_S)
        try:
            with reply.polling():
                answer = loose.as_object(decoder.task_id and await client.about_task("get", decoder.task_id))
        except TurnError as error:
            raise cut_short() from error
        task = loose.object_at(answer.get("result", answer))
        state = loose.string(loose.object_at(task, "status").get("state")).lower()
        if not loose.string(task.get("id")) or not state or state.endswith(("unknown", "unspecified")):
            raise cut_short()
        if task != last_task:
            last_task = task
            reply.alive()
            decoder.feed(task)
