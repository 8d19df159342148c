"""Greenroom's end of the link to the code inside an agent's process. docs/inside.md lists the messages."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from greenroom.core.turn import Step
from greenroom.core.turn.script import CallRefused, CallSite, Script, ToolOutcome, ToolRequest
from greenroom.core.values import JsonObject, seconds, timestamp
from greenroom.models.apis import route_of
from greenroom.processes.environment import Link
from greenroom.tracing.calls.observed_call import find_place, find_script
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.calls.stand_ins import stand_ins, unassigned
from greenroom.tracing.calls.tool_results import masked_tool
from greenroom.tracing.loops.agent_call import AgentCall, turn_key
from greenroom.tracing.loops.memory import LoopMemory
from greenroom.tracing.tap_context import REPORTED, TapContext, Traced
from greenroom.tracing.turn_matcher import Place, read_traceparent, trace_of

#: A process that dies leaves its calls open.
_MOST_OPEN = 1000
_FORGOTTEN = "Greenroom no longer knows this model call, so it could not check the reply's tool calls. Try again."


@dataclass
class _ToolRun:
    step: Step
    place: Place
    asked: ToolRequest
    script: Script | None
    given: ToolOutcome | None = None


class InsideLink:
    def __init__(self, tap_context: TapContext, link: Link, refresh: Callable[[JsonObject], Awaitable[bool]]) -> None:
        """`refresh` has an edit applied before another process tests this agent, and says whether the agent runs."""
        self.tap_context = replace(tap_context, reported=link.reported)
        self._link = link
        self._refresh = refresh
        self._calls: dict[str, AgentCall] = {}
        self._loops = LoopMemory(tap_context)
        self._tools: dict[str, _ToolRun] = {}

    async def answer(self, kind: str, message: JsonObject) -> JsonObject:
        if kind != "model-end":
            for turn in filter(None, [script.stored_turn for script in self._link.scripts.values()]):
                await turn.reading.wait()
        match kind:
            case "hello" | "turn-begin":
                self._link.reported.add(message["pid"])
            case "model-begin":
                return await self._begin_call(message)
            case "model-end":
                return await self._end_call(message)
            case "tool-begin":
                return await self._begin_tool(message)
            case "tool-end":
                await self._end_tool(message)
            case "refresh":
                return {"running": await self._refresh(message), "inside": bool(self._link.reported)}
        return {}

    async def _begin_call(self, message: JsonObject) -> JsonObject:
        self._link.has_context |= bool(message["traceparent"])
        url: str = message["url"]
        is_tapped = url.startswith(f"{self._link.url}/")
        address = urlsplit(url.removeprefix(self._link.url) if is_tapped else url)
        request = SentRequest(
            message["method"],
            address.path if is_tapped else route_of(address.path),
            address.query,
            {name.lower(): str(value) for name, value in message["headers"].items()},
            base64.b64decode(message["body"] or ""),
            message["traceparent"],
            url,
            self._link.has_context,
        )
        call = AgentCall(self.tap_context, self._loops, request, message.get("dispatched") or [])
        order = await call.begin(message["id"], message["at"])
        if "answer" in order:
            return order
        self._calls[message["id"]] = call
        if len(self._calls) > _MOST_OPEN:
            await self._calls.pop(next(iter(self._calls))).abandon()
        return self._marked({"url": url, **order} if is_tapped else order)

    async def _end_call(self, message: JsonObject) -> JsonObject:
        if (call := self._calls.pop(message["id"], None)) is None:
            return {"fail": _FORGOTTEN}
        turn = self.tap_context.stored_turn(trace_of(call.traceparent))
        if turn and not call.is_held(message.get("status")):
            turn.reading.add(partial(call.end, message))
            return {}
        order = await call.end(message)
        if "again" not in order:
            return order
        self._calls[message["id"]] = call
        return {"again": self._marked(order["again"])}

    def _marked(self, order: JsonObject) -> JsonObject:
        """The tap only forwards a call that has been reported here."""
        tap = self._link.url
        if not order.get("url", "").startswith(f"{tap}/"):
            return order
        return {**order, "url": tap + REPORTED + order["url"].removeprefix(tap)}

    async def _begin_tool(self, message: JsonObject) -> JsonObject:
        _, parent_id = read_traceparent(message["traceparent"]) or (None, None)
        step = Step(
            id=message["id"],
            parent_id=parent_id,
            kind="tool",
            name=str(message["name"])[:200],
            started_at=timestamp(message["at"]),
            request=message["arguments"],
            call_id=message["call_id"],
            source="process",
        )
        place = await find_place(self.tap_context, None, message["traceparent"], self._link.has_context)

        async def known_place() -> Place:
            return place

        site = CallSite(step.id, parent_id)
        asked = ToolRequest(message["name"], message["arguments"], message["call_id"], message["delegates"], site)
        script = await find_script(self.tap_context, message["traceparent"], known_place)
        run = self._tools[step.id] = _ToolRun(step, place, asked, script)
        if len(self._tools) > _MOST_OPEN:
            del self._tools[next(iter(self._tools))]
        elsewhere = stand_ins(Place(None, place.rivals), unassigned([step.name], called_model=False), "tap")
        await self._save_tool(step, place, elsewhere)
        try:
            loops = self._loops.known(turn_key(place, message["traceparent"]))
            is_allowed = loops and loops.hand_to_dispatch(asked)
            run.given = await script.tool_run(asked) if script and not is_allowed else None
        except CallRefused as refused:
            self._tools.pop(step.id, None)  # The call stays without an answer.
            return {"error": str(refused)}
        if run.given is None:
            return {}
        await asyncio.sleep(run.given.delay_ms / 1000)
        return {"result": run.given.result} if run.given.error is None else {"error": run.given.error}

    async def _end_tool(self, message: JsonObject) -> None:
        if (run := self._tools.pop(message["id"], None)) is None:
            return
        outcome = run.given or ToolOutcome(message.get("result"), message.get("error"), "agent")
        fields = {
            "duration_ms": round(max(message["at"] - seconds(run.step.started_at), 0) * 1000, 1),
            "response": message.get("result"),
            "error": message.get("error"),
            "answered_by": run.given and outcome.answered_by,
            "reused": outcome.reused,
            "edited": outcome.edited,
        }
        if not run.given and (trace := message.get("traceback")):
            fields["attributes"] = {"traceback": trace}
        if run.script:
            await run.script.tool_run_ended(run.asked, outcome)
        await self._save_tool(run.step.model_copy(update=fields), run.place, [])

    async def _save_tool(self, step: Step, place: Place, others: list[Traced]) -> None:
        secrets = self.tap_context.secrets
        own = [Traced(place.turn_id, masked_tool(step, secrets.redactor()), unmasked=step)] if place.turn_id else []
        await self.tap_context.save([*own, *others])
