"""From a message to a running turn."""

from sqlalchemy import Connection

from greenroom.core.scope import Scope
from greenroom.engine.plan import NewMessage, Plan, plan_turn
from greenroom.server.charging import take_credit
from greenroom.server.context import Context
from greenroom.server.documents_in_context import documents_in_context
from greenroom.server.engine_services import services_for
from greenroom.server.live.running import RunningTurns
from greenroom.server.live.turn import LiveTurn
from greenroom.store import conversations, turns
from greenroom.workspace.conversation_target import conversation_target


async def send_message(
    context: Context, scope: Scope, conversation_id: str, message: NewMessage, parent: tuple[str | None] | None = None
) -> LiveTurn:
    """Without `parent` it follows the latest turn; `(None,)` starts a branch at the very beginning."""
    running = context.service(RunningTurns)
    owner = running.owner

    def begin(connection: Connection) -> Plan:
        conversation = conversations.get(connection, scope, conversation_id, to_change=True)
        earlier = turns.of_conversation(connection, conversation_id, brief=True) if conversation.turn_count else []
        if any(turn.status == "running" for turn in earlier):
            raise turns.still_running()
        target = conversation_target(connection, scope, context.directory, conversation)
        parent_id = parent[0] if parent else earlier[-1].id if earlier else None
        documents = documents_in_context(connection, conversation_id)
        plan = plan_turn(target, conversation_id, message, earlier, parent_id, documents, conversation.session)
        turns.begin(connection, scope, plan.turn, owner, len(earlier))
        # An answer is part of the message that led to the question, but only once: each other answer is a new branch.
        if plan.fork or not plan.input.answers:
            take_credit(connection, scope, plan.turn.id)
        return plan

    # The message is committed before the agent is called, so nothing that follows can lose it.
    plan = await context.database.write_small(begin)
    return running.start(plan, services_for(context, scope, plan.target), scope)
