"""Sending a message, and reading or stopping its turn."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.scope import Scope
from greenroom.core.turn import RerunOf, Turn
from greenroom.engine.plan import NewMessage, Plan, branch, plan_turn
from greenroom.engine.rerun.questions import NOT_STARTED, paused_before
from greenroom.operations import reruns, unmasking
from greenroom.operations.attachments.stored import documents_in_context
from greenroom.operations.credits import take_credit
from greenroom.operations.group import OperationGroup
from greenroom.operations.live.running import RunningTurns
from greenroom.operations.live.turn import LiveTurn
from greenroom.operations.networks import Networks
from greenroom.operations.reruns import NewRerun
from greenroom.store.chat import conversations, recordings, turns
from greenroom.store.pieces import texts
from greenroom.workspace.agents.conversation_target import conversation_target

#: In the session handle of a turn that was imported beside its original, that turn's own id.
COPIED_TURN = "copied_turn"


_STOP_WAIT_S = 3


class NewTurn(NewMessage):
    parent_id: str | None = Field(
        default=None,
        description="Left out: the latest turn. An earlier turn, or null for the very start, makes a branch. "
        "Where the agent cannot fork its history, the earlier messages are sent to it again.",
    )
    based_on: str | None = Field(
        default=None,
        description="A turn of your own whose message this one repeats or edits. "
        "The masks that it keeps are sent as the secrets that they stood for there.",
    )


@dataclass
class Turns(OperationGroup):
    running: RunningTurns
    networks: Networks

    async def send(self, scope: Scope, conversation_id: str, message: NewTurn, *, wait: bool = False) -> Turn:
        """Gives the running turn, or with `wait` the ended one as `RunningTurns.deferred` does."""
        return await self._run(scope, lambda connection: self._plan(connection, scope, conversation_id, message), wait)

    async def rerun(self, scope: Scope, turn_id: str, new: NewRerun, *, wait: bool = False) -> Turn:
        def find(connection: Connection) -> tuple[Turn, Target]:
            turn = turns.get(connection, scope, turn_id, deferred=True, to_change=True)
            conversation = conversations.get(connection, scope, turn.conversation_id)
            return turn, conversation_target(connection, scope, self.directory, conversation)

        turn, target = await self.database.read(find)
        if target.as_model:
            raise InputError(
                "In Model mode a turn cannot be run again from a step. Nothing was sent. "
                "Change the prompt, the model or a mock, and press Rerun on the message."
            )
        started = self.networks.services(scope, target).started
        if not (started and await started.find(target)):
            raise InputError(NOT_STARTED)
        return await self._run(scope, lambda connection: self._plan_rerun(connection, scope, turn, new), wait)

    async def get(self, scope: Scope, turn_id: str, brief: bool = False) -> Turn:
        stored = await self.database.read(turns.get, scope, turn_id, brief=brief)
        return (await self.running.as_of_now([stored], brief=brief))[0]

    async def cancel(self, scope: Scope, turn_id: str) -> Turn:
        """Gives the turn as `RunningTurns.deferred` does."""
        turn = await self.database.read(turns.get, scope, turn_id, brief=True, to_change=True)
        await self.running.stop(turn_id)
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_WAIT_S):
                async for _ in self.running.follow(turn_id, turn.last_event_id):
                    pass
        return await self.running.deferred(scope, turn_id)

    async def _run(self, scope: Scope, make_plan: Callable[[Connection], tuple[Plan, int]], wait: bool) -> Turn:
        """`make_plan` also gives the number of turns that it saw."""
        vault, owner = self.workspace.vault, self.running.owner

        def commit(connection: Connection) -> Plan:
            plan, number = make_plan(connection)
            turns.begin(connection, scope, plan.turn, owner, number, unmasking.sealed_input(vault, plan))
            # The first answer to a question is part of the message that led to it. Any other is a new branch.
            if plan.fork or not plan.input.answers:
                take_credit(connection, scope, plan.turn.id)
            return replace(plan, recording_of=lambda turn_id: self.database.read(recordings.get, vault, turn_id))

        async def begin() -> LiveTurn:
            # The message is committed before the agent is called, so nothing that follows can lose it.
            plan = await self.database.write(commit)
            return self.running.run(plan, self.networks.services(scope, plan.target), scope)

        # Shielded: a client that hangs up must not leave a committed turn that nothing runs.
        live = await asyncio.shield(begin())
        return (await self.running.as_of_now([await live.wait()], deferred=True))[0] if wait else live.snapshot()

    def _plan(self, connection: Connection, scope: Scope, conversation_id: str, message: NewTurn) -> tuple[Plan, int]:
        # Before anything is read, so that no file is erased between the plan and its commit.
        texts.lock(connection, conversation_id)
        vault = self.workspace.vault
        conversation = conversations.get(connection, scope, conversation_id, to_change=True)
        earlier = turns.of_conversation(connection, conversation_id, brief=True) if conversation.turn_count else []
        if any(turn.status == "running" for turn in earlier):
            raise turns.still_running()
        target = conversation_target(connection, scope, self.directory, conversation)
        parent_id = message.parent_id if "parent_id" in message.model_fields_set or not earlier else earlier[-1].id
        documents, of_files = documents_in_context(connection, conversation_id, vault)
        history = unmasking.history(connection, vault, scope, target, earlier, parent_id)
        real, of_message = unmasking.message_based_on(connection, vault, scope, message, message.based_on)
        secrets = history.secrets | of_files | of_message
        plan = plan_turn(
            target, conversation_id, real, history.turns, parent_id, documents, conversation.session, secrets
        )
        plan = replace(plan, warnings=history.warnings, fork=plan.fork or _continues_a_copy(plan))
        return reruns.with_paused_rerun(connection, vault, plan), len(earlier)

    def _plan_rerun(self, connection: Connection, scope: Scope, turn: Turn, new: NewRerun) -> tuple[Plan, int]:
        earlier = turns.of_conversation(connection, turn.conversation_id, brief=True)
        sent = next(iter(paused_before(branch(earlier, turn.parent_id), turn)), turn)
        fields = sent.input.model_dump(include={"text", "answers", "mocks"})
        message = NewTurn(**fields, is_json=bool(sent.input.is_json), parent_id=sent.parent_id, based_on=sent.id)
        plan, number = self._plan(connection, scope, turn.conversation_id, message)
        files = {"files": [file for file in sent.input.files if file.id in plan.documents]}
        of = RerunOf(turn_id=turn.id, step_id=new.step_id)
        return replace(
            plan,
            turn=plan.turn.model_copy(update={"rerun_of": of, "input": plan.turn.input.model_copy(update=files)}),
            input=plan.input.model_copy(update=files),
            fork=True,
            rerun=reruns.from_step(connection, self.workspace.vault, turn, new),
        ), number


def _continues_a_copy(plan: Plan) -> bool:
    """The session is the original's. A pause can be answered only there, but a message gets a branch of it."""
    parent = plan.parent
    return bool(parent and not plan.input.answers and (parent.session or {}).get(COPIED_TURN) == parent.id)
