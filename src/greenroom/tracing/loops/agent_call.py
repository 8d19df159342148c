"""One model call that the code inside an agent's process reports, which may take several rounds with the model.

Where no framework's dispatch would stop a tool, the reply is held. A call in it that the script answers is kept from
the agent, and the model is given that outcome, until there is something to give the agent.
"""

import asyncio
import base64
import logging
import time
from dataclasses import replace
from typing import Literal

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object
from greenroom.core.pacing import PacedCall
from greenroom.core.turn import Step
from greenroom.core.turn.script import CallRefused, CallSite, Script, ToolOutcome, ToolRequest
from greenroom.core.values import JsonObject, short_id, timestamp
from greenroom.models.apis import api_of, chat_api_of
from greenroom.models.call import CallBlock, ResultBlock
from greenroom.models.editing import ChatApi
from greenroom.models.reader import offered_tools
from greenroom.tracing.calls.model_reply import LARGEST_KEPT, ModelReply
from greenroom.tracing.calls.observed_call import ObservedCall, find_place, find_script
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.calls.tool_results import masked_tool
from greenroom.tracing.loops.hidden import Exchange, Hidden, anchor_of, spliced, written
from greenroom.tracing.loops.memory import HIDDEN, LoopMemory, TurnLoops
from greenroom.tracing.loops.replies import error_of, latest_results, parsed, sections_of
from greenroom.tracing.tap_context import TapContext, Traced
from greenroom.tracing.turn_matcher import Place, trace_of

log = logging.getLogger("greenroom")


class AgentCall:
    """Its methods give the link's answers."""

    def __init__(
        self, tap_context: TapContext, memory: LoopMemory, sent: SentRequest, dispatched: Literal[True] | list[str]
    ) -> None:
        """`dispatched` names the tools that a framework would run, or is True for all."""
        self._tap_context = tap_context
        self._memory = memory
        self._sent = sent
        self._dispatched = dispatched
        self._api = chat_api_of(sent.method, sent.path)
        self._asked = {} if dispatched is True else as_object(sent.value)
        self._request = self._asked
        self._place = Place(None)
        self._script: Script | None = None
        self._turn = TurnLoops([])
        self._is_held = False
        self._exchanges: list[Exchange] = []
        self._first_withheld: Step | None = None
        self._round: ObservedCall | None = None
        self._sent_at = 0.0
        self._paced: PacedCall | None = None

    @property
    def traceparent(self) -> str | None:
        return self._sent.traceparent

    def is_held(self, status: int | None) -> bool:
        """Whether the end of a reply with this status may change what the agent gets."""
        return self._is_held or bool(self._paced and status == 429)

    async def begin(self, step_id: str, at: float) -> JsonObject:
        self._sent_at = at
        try:
            if self._asked:
                await self._prepare()
            order = await self._next_round(step_id)
        except CallRefused as refused:
            return _refusal(400, str(refused))
        if self._paced and "answer" not in order:
            order = {**order, "hold_429": True}
        return {**order, "hold": True} if self._is_held and "answer" not in order else order

    async def end(self, message: JsonObject) -> JsonObject:
        """With "again" in the answer, another end is to come."""
        status, headers, body = (
            message.get("status"),
            message.get("headers") or {},
            base64.b64decode(message["body"] or ""),
        )
        headers = {name.lower(): str(value) for name, value in headers.items()}
        if self._paced and status == 429:
            if self._paced.may_retry(headers, body) and await self._paced.wait_to_send():
                self._sent_at = time.time()
                return {"again": {}}
        elif self._paced and status:
            self._paced.accepted()
        try:
            error = await self._end_round(message, headers, body)
            if not (status and status < 300):
                return {}
            if self._is_held and error:
                return _refusal(502, f"Greenroom held the model's reply to check its tool calls. {error}")
            order = await self._replied(headers.get("content-type", ""), body, is_live=True)
            if order is None:
                order = await self._next_round(short_id())
                return order if "answer" in order else {"again": order}
        except CallRefused as refused:
            return _refusal(400, str(refused))
        except Exception:
            # Without an answer the agent would get the reply as it is, and run its tools.
            log.exception("A model's reply could not be checked for tool calls.")
            return _refusal(502, "Greenroom could not check this reply's tool calls.") if self._is_held else {}
        return order

    async def abandon(self) -> None:
        if self._round:
            await self._round.end("The agent never reported the end of this call.")

    async def _prepare(self) -> None:
        sent, context = self._sent, self._tap_context
        masked = sent.masked(context.secrets.redactor())
        self._place = await find_place(context, masked, sent.traceparent, sent.has_context)

        async def place() -> Place:
            return self._place

        self._script = await find_script(context, sent.traceparent, place)
        if key := turn_key(self._place, sent.traceparent):
            self._turn = await self._memory.of(key, self._script.repeated_traces if self._script else ())
        decides = self._script.decides_tools if self._script else self._turn.was_held
        obstacle = _obstacle(self._api, self._asked) if self._script else "its turn has ended"
        offered = [tool.name for tool in offered_tools(self._asked) if tool.is_function] if decides else []
        is_covered = bool(offered) and all(map(self._is_dispatched, offered))
        # Also where no tool is offered, since a gateway or a stored prompt may add some.
        self._is_held = decides and not is_covered and not obstacle
        self._turn.was_held |= self._is_held
        if offered and not is_covered and obstacle:
            refusal = (
                f"Greenroom did not make this model call, because {obstacle}, so a mocked or replayed tool might "
                "have run. Change the agent's call, or remove the mocks; in a replay, set `replay: {run_tools: all}`."
            )
            await ObservedCall(context, sent).refuse(refusal)
            raise CallRefused(refusal)
        if self._api:
            await self._note_results(self._api)
            self._request = spliced(self._api, self._asked, [*self._turn.earlier, self._turn.hidden])

    def _is_dispatched(self, name: str) -> bool:
        return self._dispatched is True or name in self._dispatched

    async def _note_results(self, api: ChatApi) -> None:
        """Tools that really ran show only in the request that carries their results."""
        running = self._turn.running
        for result in latest_results(api, self._asked) if running and self._script else []:
            if self._script and (call := next((c for c in running if (c.call_id or c.name) == result.call_id), None)):
                running.remove(call)
                error = error_of(result)
                await self._script.tool_run_ended(call, ToolOutcome(None if error else result.value, error, "agent"))

    async def _next_round(self, step_id: str) -> JsonObject:
        """An answer for the agent, or how the request that is to be sent differs from its own."""
        while True:
            is_spliced = self._request is not self._asked
            sent = replace(self._sent, body=jsontext.dumps(self._request).encode()) if is_spliced else self._sent
            call = self._round = ObservedCall(self._tap_context, sent, step_id)
            if self._asked:
                # The script must outlast a turn that is stopped between two rounds.
                call.put_in(self._place, self._script)
            try:
                recorded = await call.begin()
            except CallRefused as refused:
                await call.end(str(refused))
                raise
            if recorded is None:
                await self._pace(call.request)
                change = {"url": call.request.url} if call.request.url != self._sent.url else {}
                # The process goes on from its last request, which may have been changed.
                is_changed = call.request.body != self._sent.body or self._exchanges
                return change | ({"body": _encoded(call.request.body)} if is_changed else {})
            call.answered(recorded.status, {"content-type": recorded.content_type})
            call.feed(body := b"".join(pieces := recorded.pieces()))
            await call.end()
            order = await self._replied(recorded.content_type, body, is_live=False) if recorded.status < 300 else {}
            if order is not None:
                return order or _answer(recorded.status, recorded.content_type, pieces)
            step_id = short_id()

    async def _pace(self, request: SentRequest) -> None:
        """In a test's turn, waits until the provider's rate limit lets the request go."""
        context, scripts = self._tap_context, self._tap_context.scripts
        if not (api_of(request.method, request.path) and any(script.patience for script in scripts.values())):
            return
        key = trace_of(request.traceparent)
        if key not in scripts:
            body = request.masked(context.secrets.redactor())
            place = await find_place(context, body, request.traceparent, request.has_context)
            key = (place.turn_id or "").rpartition("/")[2]
        if (script := scripts.get(key)) and script.patience:
            self._paced = script.patience.call(request.url or "", request.value, lambda: key in scripts)
            if not await self._paced.wait_to_send() and self._round:
                await self._round.end(ended := "The turn ended while this call waited for the provider's rate limit.")
                raise CallRefused(ended)

    async def _end_round(self, message: JsonObject, headers: dict[str, str], body: bytes) -> str | None:
        assert self._round
        error: str | None = message.get("error")
        if message.get("status"):
            at = message.get("first_byte_at")
            self._round.answered(message["status"], headers, round((at - self._sent_at) * 1000, 1) if at else None)
            try:
                # A client that hangs up on the last frame has had the whole reply.
                error = None if self._round.feed(body) else error
            except TurnError as too_large:
                error = too_large.message
        if message.get("cut"):
            error = f"Only the first {LARGEST_KEPT:,} bytes of the reply were read."
        self._sent_at = message["at"]
        await self._round.end(error)
        return error

    async def _replied(self, content_type: str, body: bytes, *, is_live: bool) -> JsonObject | None:
        """None to go on with the model. Empty if the agent is to have the reply as it is."""
        api, script = self._api, self._script
        if not (api and script and self._asked):
            return {}
        if (reply := self._round.reply if self._round else None) is None:
            reply = ModelReply(api, 200, content_type)
            reply.feed(body)
            reply.finish()
        if self._is_held and reply.error:
            return _refusal(502, f"Greenroom held the model's reply to check its tool calls. {reply.error}")
        response = as_object(reply.response)
        calls = api.tool_calls(response)
        results = await self._decide(script, calls, is_live)
        withheld = [position for position, result in enumerate(results) if result]
        if withheld:
            self._exchanges.append(Exchange(response=response, results=results))
        if withheld and len(withheld) == len(calls) and self._round:
            await self._round.hide()
            self._request = _continued(api, self._request, self._exchanges[-1])
            return None
        given = api.without_calls(response, withheld)
        if self._first_withheld:
            hidden = Hidden(route=api.route, anchor=anchor_of(api, self._asked, given), exchanges=self._exchanges)
            self._turn.hidden.append(hidden)
            await self._save(self._first_withheld.model_copy(update={"attributes": {HIDDEN: hidden.model_dump()}}))
        return _answer(200, *api.write_reply(self._sent.url or "", self._asked, given)) if withheld else {}

    async def _decide(self, script: Script, calls: list[CallBlock], is_live: bool) -> list[ResultBlock | None]:
        """The result of each call that is withheld."""
        assert self._round
        own, steps = {}, {}
        # These include the calls that the provider ran itself.
        requested = iter(self._round.requested)
        for position, call in enumerate(calls):
            unlisted = Step(id=short_id(), kind="tool", name=call.name[:200], started_at=timestamp())
            step = steps[position] = next((each for each in requested if each.name == unlisted.name), unlisted)
            site = CallSite(step.id, self._round.site.parent_id)
            if not self._is_dispatched(call.name):
                own[position] = ToolRequest(call.name, call.value, call.call_id, site=site, from_reply=True)
        outcomes = {
            position: await script.tool_run(asked) if self._is_held else None for position, asked in own.items()
        }
        given = {position: outcome for position, outcome in outcomes.items() if outcome}
        # A recording has an end of its own.
        if given and is_live:
            self._turn.rounds += 1
            if self._turn.rounds > self._place.mock_rounds:
                raise CallRefused(
                    f"The model still calls tools after the limit of {self._place.mock_rounds} rounds of mocked "
                    "results. Check that the mock gives what it needs, or raise limits.mock_rounds."
                )
        real = [asked for position, asked in own.items() if position not in given]
        self._turn.running += real
        self._turn.allowed += real if self._is_held else []
        await asyncio.gather(*(self._withhold(script, steps[at], own[at], outcome) for at, outcome in given.items()))
        return [_result(given[position]) if position in given else None for position in range(len(calls))]

    async def _withhold(self, script: Script, requested: Step, asked: ToolRequest, outcome: ToolOutcome) -> None:
        step = requested.model_copy(
            update={
                "parent_id": asked.site and asked.site.parent_id,
                "duration_ms": outcome.delay_ms,
                "request": asked.arguments,
                "response": parsed(outcome.result),
                "error": outcome.error,
                "source": "process",
                "answered_by": outcome.answered_by,
                "reused": outcome.reused,
                "edited": outcome.edited,
                "hidden": True,
            }
        )
        self._first_withheld = self._first_withheld or step
        await asyncio.sleep(outcome.delay_ms / 1000)
        await script.tool_run_ended(asked, outcome)
        await self._save(step)

    async def _save(self, step: Step) -> None:
        secrets = self._tap_context.secrets
        if self._place.turn_id:
            traced = Traced(self._place.turn_id, masked_tool(step, secrets.redactor()), unmasked=step)
            await self._tap_context.save([traced])


def turn_key(place: Place, traceparent: str | None) -> str:
    """Empty for a call that is in no turn."""
    return place.turn_id or trace_of(traceparent)


def _obstacle(api: ChatApi | None, request: JsonObject) -> str | None:
    if api is None:
        return "it cannot edit replies of this API, only of Chat Completions, Responses, Anthropic Messages and Gemini"
    if request.get("background"):
        return 'the reply to a "background" request is fetched later'
    if request.get("functions"):
        return 'the request offers "functions" in place of "tools"'
    if (request.get("n") or as_object(request.get("generationConfig")).get("candidateCount") or 1) != 1:
        return "the request asks for several replies"
    return None


def _continued(api: ChatApi, request: JsonObject, exchange: Exchange) -> JsonObject:
    added = written(api, exchange)
    # A provider that keeps the conversation has added the request and the reply to it.
    if request.get("conversation"):
        return {**request, api.messages_field: added[sections_of(added)[0].replies[-1].end :]}
    return {**request, api.messages_field: [*api.messages(request), *added]}


def _result(outcome: ToolOutcome) -> ResultBlock:
    failed = outcome.error is not None
    return ResultBlock(value=outcome.error if failed else outcome.result, failed=failed)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _answer(status: int, media_type: str, pieces: list[bytes]) -> JsonObject:
    return {"answer": {"status": status, "headers": {"content-type": media_type}, "pieces": [*map(_encoded, pieces)]}}


def _refusal(status: int, text: str) -> JsonObject:
    body = {"message": text, "error": {"type": "greenroom_error", "message": text}}
    return _answer(status, "application/json", [jsontext.dumps(body).encode()])
