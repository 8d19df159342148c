"""A turn that is stored nowhere, with the steps that tracing saw of it."""

from typing import TYPE_CHECKING, NamedTuple

from greenroom.core.turn import Step, Turn
from greenroom.engine.conversation import Conversation
from greenroom.engine.run import TurnRun

if TYPE_CHECKING:
    from greenroom.testing.run.watch import Watch


class TracedTurn(NamedTuple):
    masked: Turn
    unmasked: Turn


async def traced_turn(conversation: Conversation, run: TurnRun, watch: "Watch | None") -> TracedTurn:
    """The run's redactor then knows the secrets that tracing met, too."""
    if watch is None or conversation.target.as_model:
        return TracedTurn(await conversation.finish(run), conversation.unmasked_turns[-1])
    from greenroom.tracing.merge import with_traced

    async def traced_steps() -> list[Step]:
        await watch.exchange()
        return watch.steps

    run.traced_steps = traced_steps
    async with watch.running(run.plan.turn, run.plan.input.mocks):
        turn = await conversation.finish(run)
    steps = await watch.steps_of(turn)
    masked_steps, real = masked_steps_of(run, watch), conversation.unmasked_turns[-1]
    masked = with_traced(turn, masked_steps)
    # Most turns hold no secret, and need merging only once.
    return TracedTurn(masked, masked if (real, steps) == (turn, masked_steps) else with_traced(real, steps))


def masked_steps_of(run: TurnRun, watch: "Watch") -> list[Step]:
    from greenroom.tracing.calls.tool_results import masked_tool

    for value, name in watch.secrets.items():
        run.redactor.add(value, name)
    return [masked_tool(step, run.redactor) if step.kind == "tool" else step for step in watch.steps]
