from greenroom.core.agent import Agent, Target
from greenroom.core.turn import Step
from greenroom.engine.plan import NewMessage, plan_turn
from greenroom.tracing.inlet import Traced
from greenroom.tracing.memory import MemoryLedger


async def test_spans_of_a_test_run_are_kept_only_up_to_the_trace_limit():
    agent = Agent(protocol="demo", limits={"trace_bytes": 100_000})
    turn, ledger = plan_turn(Target("bot", agent), "chat", NewMessage(text="Hi")).turn, MemoryLedger()
    spans = [
        Step(id=f"{n:016x}", kind="other", name="work", started_at=turn.started_at, source="span", request="x" * 30_000)
        for n in range(5000)
    ]

    async with ledger.running(turn):
        await ledger.add([Traced(turn.id, span, turn.trace_id) for span in spans])
    steps = (await ledger.traced(turn)).steps

    assert [step.request is not None for step in steps[:4]] == [True, True, True, False]
    assert "raise limits.trace_bytes" in steps[3].attributes["greenroom.note"]
    assert len(steps) < 100
