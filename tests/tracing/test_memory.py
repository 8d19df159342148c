from greenroom.core.agent import Agent, Target
from greenroom.core.turn import Step
from greenroom.engine.plan import NewMessage, plan_turn
from greenroom.testing.run.watch import Watch, WatchedAgent
from greenroom.tracing.tap_context import Traced
from greenroom.workspace.ledger import MemoryLedger, WatchedTest


async def test_spans_of_a_test_run_are_kept_only_up_to_the_trace_limit():
    agent = Agent(protocol="demo", limits={"trace_bytes": 100_000})
    turn = plan_turn(Target("bot", agent), "chat", NewMessage(text="Hi")).turn
    spans = [
        Step(
            id=f"{n:016x}",
            kind="other",
            name="work",
            started_at=turn.started_at,
            source="span",
            request=f"{n:03}" * 10_000,
        )
        for n in range(500)
    ]

    ledger = MemoryLedger()
    async with Watch(WatchedAgent(ledger, "bot"), WatchedTest()).opened() as watch:
        async with watch.running(turn, {}):
            [candidate] = await ledger.candidates([], None)
            await ledger.add([Traced(candidate.turn_id, span, turn.trace_id) for span in spans], {})
        steps = await watch.steps_of(turn)

    assert [step.request is not None for step in steps[:4]] == [True, True, True, False]
    assert "raise limits.trace_bytes" in steps[3].attributes["greenroom.note"]
    assert (len(steps), [step.request is not None for step in steps[-4:]]) == (500, [False, True, True, True])
