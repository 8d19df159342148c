"""Steps as the inspector first shows them, without what they repeat."""

from collections.abc import Sequence

from pydantic import Field

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import value_of
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.step_content import loaded
from greenroom.core.values import JsonObject, Value
from greenroom.models.call import ModelMessage, block_text
from greenroom.models.changes import Changes, changes
from greenroom.models.context import ContextShare, shares
from greenroom.operations.inspection.lineage import Earlier, call_of, earlier_call

_OUTCOME_CHARS = 300


class EarlierCall(Value):
    turn_id: str
    step_id: str
    is_known: bool = Field(description="False if its request was not reported or not kept, so nothing is compared.")


class CallSummary(Value):
    step: Step = Field(description="Without its request.")
    has_request: bool
    earlier: EarlierCall | None = Field(description="The call before it of the same agent or loop.")
    changes: Changes
    continues_at_provider: bool = Field(description="The provider holds earlier messages, which the request names.")
    context: list[ContextShare]
    tools: list[str]
    parameters: JsonObject
    replies: list[ModelMessage]


def call_summary(turns: Sequence[Turn], step: Step) -> CallSummary:
    """`turns` are the step's own and then earlier ones, newest first."""
    call = call_of(step)
    earlier = earlier_call(turns, step, call)
    return CallSummary(
        step=loaded([step.model_copy(update={"request": None})])[0],
        has_request=step.request is not None,
        earlier=earlier and _named(earlier),
        changes=changes(earlier.call if earlier else None, call),
        continues_at_provider=call.continues_at_provider,
        context=shares(call, step.usage.input_tokens if step.usage else None),
        tools=[tool.name for tool in call.tools],
        parameters=call.parameters,
        replies=call.replies,
    )


def outcomes(turn: Turn) -> dict[str, str]:
    """The start of each step's response. A model's is its words and calls, since its JSON starts with ids."""

    def outcome(step: Step) -> str:
        replies = call_of(step.model_copy(update={"request": None})).replies if step.kind == "model" else []
        said = "\n\n".join(
            block_text(block) for message in replies for block in message.blocks if block.type != "other"
        )
        return (said or jsontext.as_text(value_of(step.response)))[:_OUTCOME_CHARS]

    return {step.id: outcome(step) for step in turn.steps if step.response is not None}


def _named(earlier: Earlier) -> EarlierCall:
    return EarlierCall(turn_id=earlier.turn.id, step_id=earlier.step.id, is_known=earlier.call is not None)
