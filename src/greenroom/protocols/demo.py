"""A scripted agent that works offline, and shows each thing that Greenroom can display."""

import asyncio
import re

from greenroom.core.errors import TurnError
from greenroom.core.json.jsontext import dumps, excerpt
from greenroom.core.reply import Reply
from greenroom.core.turn import Pending
from greenroom.core.values import Json, short_id
from greenroom.models.apis.chat_completions import chat_messages
from greenroom.protocols.adapter import Abilities, Adapter, Match, Request
from greenroom.protocols.common.answers import REFUSED

EXAMPLES = [
    "What is the weather in Paris?",
    "Plan a day in Lisbon",
    "Delete the old report",
    "Show me some code",
    "Fail halfway",
]
SYSTEM_PROMPT = "You are Greenroom's scripted demo agent. Use tools for facts, and ask before deleting anything."
_PAUSE_S = 0.015

_PLAN = """Here is a day in Lisbon, planned for **sunshine and 24 C**:

| When | Where | Cost |
|---|---|---|
| Morning | Tram 28 to the castle | $5 or $10 |
| Noon | Lunch in Alfama | $18 |
| Evening | Sunset by the river | free |"""

_CODE = """This retries a call, and waits longer each time:

```python
def retry(call, attempts=3):
    for attempt in range(attempts):
        try:
            return call()
        except TimeoutError:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")
```"""

_HELP = "I am a scripted demo, with no model behind me. Try one of these:\n\n" + "\n".join(f"- {e}" for e in EXAMPLES)


class DemoAdapter(Adapter):
    label = "Scripted demo"
    abilities = Abilities(reasoning=True, tool_calls=True, sub_agents=True, approval=True)

    async def probe(self) -> Match | None:
        return Match(evidence="built in", examples=EXAMPLES) if self.agent.protocol == "demo" else None

    async def run(self, request: Request, reply: Reply) -> None:
        script = _Script(request, reply, pause_s=_PAUSE_S if self.agent.stream else 0)
        if request.message is None:
            await script.finish_deleting()
            return
        # Only what was typed chooses the script: an attached file may hold any word.
        text, *files = re.split(r"<document name=", request.message.text)
        if re.search(r"weather", text, re.I):
            city = re.search(r"\bin ([A-Z][\w-]*(?: [A-Z][\w-]*)*)", text)
            await script.weather(city[1] if city else "Paris")
        elif re.search(r"\b(plan|delegate)", text, re.I):
            await script.plan()
        elif re.search(r"\b(delete|approv)", text, re.I):
            await script.ask_to_delete()
        elif re.search(r"\bfail", text, re.I):
            await script.model(text="Starting the report. The first figures look ")
            raise TurnError("agent", "The agent failed: boom (a scripted failure, to show what one looks like).")
        elif re.search(r"\bslow", text, re.I):
            await script.model(text=" ".join(f"w{number}" for number in range(300)))
        elif files:
            await script.model(text="\n\n".join(map(_first_words, files)))
        else:
            await script.model(text=_CODE if re.search(r"\bcode", text, re.I) else _HELP)


def _first_words(file: str) -> str:
    name, _, text = file.rstrip().removesuffix("</document>").partition(">\n")
    return f"I got {name} as text. It begins: {excerpt(' '.join(text.split()))}"


class _Script:
    def __init__(self, request: Request, reply: Reply, pause_s: float) -> None:
        self._request = request
        self._reply = reply
        self._pause_s = pause_s
        self._messages: list[Json] = [{"role": "system", "content": SYSTEM_PROMPT}]
        self._messages += chat_messages(request.messages)

    async def weather(self, city: str) -> None:
        await self.model(reasoning="The user wants the weather.")
        await self.tool("get_weather", {"city": city}, {"temp_c": 18})
        await self.model(text=f"It is 18 C in {city}.")

    async def plan(self) -> None:
        await self.model(reasoning="A plan needs the forecast and the sights. The researcher can find both.")
        planner = self._reply.current_step
        researcher = self._reply.start_step("agent", "researcher", request={"task": "Research a day in Lisbon"})
        self._reply.speak_as(researcher, "researcher")
        await self.tool("get_forecast", {"city": "Lisbon", "days": 1}, {"sky": "sunny", "temp_c": 24})
        await self.tool("find_sights", {"city": "Lisbon", "limit": 3}, ["Castle", "Alfama", "Riverside"])
        await self.model(text="Sunny all day, and three sights lie within walking distance.")
        self._reply.end_step(researcher, response={"sights": 3})
        self._reply.speak_as(planner)
        check = self._reply.start_step("guardrail", "budget_check", request={"total_usd": 28, "limit_usd": 50})
        await asyncio.sleep(self._pause_s)
        self._reply.end_step(check, response={"passed": True})
        await self.model(text=_PLAN)

    async def ask_to_delete(self) -> None:
        await self.model(reasoning="Deleting cannot be undone, so the user must agree first.")
        call_id = f"call_{short_id()}"
        self._reply.tool_call(call_id, "delete_file", {"path": "reports/old.pdf"})
        self._reply.pause(Pending(kind="approval", call_id=call_id, prompt="Delete this file?", editable=True))

    async def finish_deleting(self) -> None:
        answer = self._request.answers[0]
        if answer.approved:
            self._reply.tool_result(answer.call_id or "", {"deleted": True})
        else:
            self._reply.tool_result(answer.call_id or "", error=REFUSED)
        await self.model(text="Deleted." if answer.approved else "Not deleted.")

    async def model(self, reasoning: str = "", text: str = "") -> None:
        request = {"model": "scripted", "messages": list(self._messages)}
        step = self._reply.start_step("model", "scripted", request=request)
        for write, whole in ((self._reply.reasoning, reasoning), (self._reply.text, text)):
            for word in re.findall(r"\S+\s*", whole):
                await asyncio.sleep(self._pause_s)
                write(word, step)
        message = {"role": "assistant", "content": text, **({"reasoning_content": reasoning} if reasoning else {})}
        self._reply.end_step(step, response={"choices": [{"message": message}]})

    async def tool(self, name: str, arguments: Json, result: Json) -> None:
        call_id = f"call_{short_id()}"
        self._reply.tool_call(call_id, name, arguments)
        await asyncio.sleep(8 * self._pause_s)
        self._reply.tool_result(call_id, result)
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": dumps(arguments)}}
        self._messages.append({"role": "assistant", "tool_calls": [call]})
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": dumps(result)})
