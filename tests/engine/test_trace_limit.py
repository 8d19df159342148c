"""`trace_bytes` counts what is new, and what it drops is the middle of a turn."""

from greenroom.core.limits import Limits
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.secrets.streaming import StreamRedactor
from greenroom.core.turn import Step, Turn, TurnInput
from greenroom.core.turn.events import PartSet, TextAppended
from greenroom.core.turn.fold import Fold
from greenroom.core.turn.kept_steps import KeptSteps
from greenroom.core.turn.wire import FrameAdded
from greenroom.core.values import timestamp
from tests.support.fake_agent import calls, says
from tests.support.large_texts import prose

PROMPT = prose(100_000)
SECRET = "hunter2hunter2"


async def test_each_round_keeps_its_prompt_and_the_turn_holds_it_once(chat, fake_agent):
    agent = fake_agent(*[calls(("lookup", {"page": page})) for page in range(19)], says("Done."))
    talk = chat(agent.url, protocol="openai", model="m", system_prompt=PROMPT, limits={"trace_bytes": 400_000})

    turn = await talk.say("Go", mocks={"lookup": {"result": "More"}})

    requests = [step.request for step in turn.steps if step.kind == "model"]
    assert requests == [request.json for request in agent.posts]
    assert (len(requests), len({id(each["messages"][0]["content"]) for each in requests})) == (20, 1)
    assert [exchange.request_body.encode() for exchange in talk.wire] == [request.body for request in agent.posts]
    assert not any(part.kind == "log" for part in turn.parts)


async def test_a_secret_split_over_the_last_frames_is_masked_there_too(chat, fake_agent):
    agent = fake_agent(says(*(f"Word {number}. " for number in range(100)), SECRET[:7], SECRET[7:], " The end."))
    talk = chat(agent.url, protocol="openai", model="m", headers={"X-Api-Key": SECRET}, limits={"trace_bytes": 3000})

    await talk.say("Go")

    wire = "".join(frame.data for frame in talk.wire[-1].frames)
    assert [words in wire for words in ("Word 0.", "Word 50.", "The end.", "hunter2")] == [True, False, True, False]


def test_frames_that_wait_for_the_rest_of_a_secret_do_not_pile_up():
    kept = []
    masking = StreamRedactor(Redactor({SECRET: "KEY"}), lambda _: None, kept.append, most_held=10_000)
    masking.event(PartSet(part_id="p", fields={"kind": "text"}))

    for data, text in ((SECRET[:7], SECRET[:7]), *[("." * 1000, "")] * 30, (SECRET[7:], SECRET[7:] + " ")):
        masking.wire(FrameAdded("e", 0, "received", data))
        if text:
            masking.event(TextAppended(part_id="p", text=text))
    before_the_end = len(kept)
    masking.flush()

    assert ("frames were not kept" in kept[0].data, before_the_end > 15) == (True, True)
    assert not any("hunter2" in frame.data for frame in kept)


def test_past_the_limit_every_step_stays_and_the_latest_logs_and_content_come_at_the_end():
    fold = Fold(Turn(id="t", conversation_id="c", input=TurnInput(), trace_id="", started_at=timestamp()))
    reply = Reply(writer := EventWriter(Limits(trace_bytes=25_000), fold.apply, lambda _: None))

    for number in range(10):
        reply.end_step(reply.start_step("other", f"step {number}"), response=prose(9000, number))
        reply.log(f"line {number}")
    writer.end_trace()

    turn = fold.turn()
    assert [step.name for step in turn.steps if step.response] == ["step 0", "step 1", "step 8", "step 9"]
    assert [step.duration_ms is not None for step in turn.steps] == [True] * 10
    assert (turn.parts[0].text, turn.parts[-1].text) == ("line 0", "line 9")
    assert ["raise limits.trace_bytes" in part.text for part in turn.parts if part.level == "warning"] == [True]


def test_a_turn_in_memory_keeps_its_traced_steps_by_the_same_rules():
    def kept_of(prompts):
        kept = KeptSteps(300_000)
        for number, prompt in enumerate(prompts):
            for duration_ms in (None, 1):
                fields = {"kind": "model", "request": [prompt.encode().decode(), number], "duration_ms": duration_ms}
                kept.add(Step(id=str(number), started_at=timestamp(), **fields))
        return [step.request and step.request[1] for step in kept.all()]

    assert kept_of([PROMPT] * 20) == list(range(20))
    assert kept_of([prose(100_000, number) for number in range(8)]) == [0, 1, None, None, None, None, 6, 7]
