"""An agent that is seen to work may be silent for longer, and a timeout names what it waited for."""

import asyncio
import itertools
import json

import pytest

from greenroom.core.turn import Step
from greenroom.core.values import timestamp
from tests.support.fake_agent import HANG, Play, delta, says

LIMITS = {"idle_timeout_s": 2, "work_timeout_s": 2.5}
TOOL = {"type": "tool-input-available", "toolCallId": "c", "toolName": "search", "input": {}}
RESULT = {"type": "tool-output-available", "toolCallId": "c", "output": "found"}
SILENT = "the agent sent nothing for 2 s"


def traced(kind, name, source, at, duration_ms=None, parent_id=None):
    fields = {"duration_ms": duration_ms, "parent_id": parent_id, "source": source}
    return Step(id=f"{source} {name}", kind=kind, name=name, started_at=timestamp(at), **fields)


ASKED = [traced("model", "big", "tap", 1, 100), traced("tool", "search", "tap", 1.1, parent_id="tap big")]
#: The protocol, its frames before it falls silent, the traced steps, and what the timeout then says.
SILENCES = [
    ("vercel", [TOOL], [], 'the tool "search" had not ended after 2.5 s'),
    ("vercel", [TOOL, RESULT], [], SILENT),
    ("vercel", [{"type": "start-step"}], [], "the model call had"),
    ("vercel", [{"type": "reasoning-start", "id": "r"}], [], "thinking had"),
    ("vercel", [{"type": f"reasoning-{phase}", "id": "r", "delta": "Hm"} for phase in ("delta", "end")], [], SILENT),
    ("ag-ui", [{"type": "REASONING_START"}], [], "thinking had"),
    ("ag-ui", [{"type": "REASONING_START"}, {"type": "REASONING_END"}], [], SILENT),
    ("ag-ui", [{"type": "STEP_STARTED", "stepName": "node"}], [], SILENT),
    ("openai", [delta("<think>Let me see")], [], "thinking had"),
    ("openai", [delta("<think>Hm</think>So")], [], SILENT),
    ("openai", [], [traced("model", "big", "tap", 1)], 'the call to the model "big" had'),
    ("openai", [], ASKED, 'the tool "search" had'),
    ("openai", [], [*ASKED, traced("tool", "search", "process", 1.2, 100)], SILENT),
    ("openai", [], [*ASKED, traced("model", "last", "tap", 2, 100)], SILENT),
    ("openai", [], [traced("tool", "ask", "process", 1), traced("model", "inner", "tap", 2)], '"inner" had'),
    ("openai", [], [traced("model", "chat", "span", 1, 100)], 'the step after "chat" had'),
]


async def run_with(conversation, steps):
    async def traced_steps():
        return steps()

    run = conversation.start("Hi")
    run.traced_steps = traced_steps
    return await conversation.finish(run)


@pytest.mark.slow
async def test_a_timeout_names_the_work_that_was_open_and_its_setting(fake_agent, chat):
    def play(seen):
        frames = SILENCES[int(seen.json["case"])][1]
        sent = [frame if isinstance(frame, str) else f"data: {json.dumps(frame)}\n\n" for frame in frames]
        return Play(itertools.chain(sent, itertools.cycle([": keep-alive\n\n", 0.1])))

    url = fake_agent(play).url
    runs = [
        run_with(chat(url, protocol=protocol, model="m", body={"case": number}, limits=LIMITS), steps.copy)
        for number, (protocol, _, steps, _) in enumerate(SILENCES)
    ]

    for (*_, told), turn in zip(SILENCES, await asyncio.gather(*runs), strict=True):
        assert told in turn.error.message
        assert turn.error.message.endswith(f"limits.{'idle' if told == SILENT else 'work'}_timeout_s.")


@pytest.mark.slow
async def test_traced_steps_that_keep_coming_outlast_both_limits(fake_agent, chat):
    steps = []

    def one_more():
        steps.append(traced("model", str(len(steps)), "tap", len(steps), 100))
        return steps

    conversation = chat(fake_agent(says(3.5, "Done")).url, protocol="openai", model="m", limits=LIMITS)

    assert (await run_with(conversation, one_more)).text == "Done"


@pytest.mark.slow
async def test_work_never_gets_less_time_than_silence(fake_agent, chat):
    limits = {"idle_timeout_s": 1, "work_timeout_s": 0.1}
    conversation = chat(fake_agent(Play([HANG])).url, protocol="openai", model="m", limits=limits)

    turn = await run_with(conversation, ASKED.copy)

    assert 'the tool "search" had not ended after 1 s' in turn.error.message
    assert "limits.idle_timeout_s" in turn.error.message
