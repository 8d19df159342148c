"""The tools that talk to agents and read what they did."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from itertools import count
from urllib.parse import urlencode

import anyio

from greenroom.assistant import arguments, guards
from greenroom.assistant.call import Call, Result
from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.scope import LOCAL
from greenroom.core.turn import Turn
from greenroom.operations.briefs.views import step_view, turn_view
from greenroom.operations.conversations import NewConversation
from greenroom.operations.inspection.inspection import TurnPlace
from greenroom.operations.operations import Operations
from greenroom.operations.turns import NewTurn
from greenroom.store.chat import history
from greenroom.workspace.agents.entries import Entry, project_problem

_CONVERSATIONS_PER_PAGE = 10
_PROGRESS_EVERY_S = 1


async def list_agents(call: Call, _: arguments.ListAgents) -> Result:
    ops = call.ops
    agents = [
        {"name": each.name, "source": each.source, **each.agent.model_dump(include={"python"}, exclude_none=True)}
        for each in await ops.database.read(ops.directory.entries, LOCAL)
    ]
    shown = {"path", "agent", "problem", "last_status", "recorded"}
    tests = [test.model_dump(include=shown, exclude_defaults=True) for test in await ops.tests.listed(LOCAL)]
    problem = await asyncio.to_thread(project_problem, ops.workspace)
    document = {"agents": agents, "tests": tests, **({"problem": problem} if problem else {})}
    return Result(call.redactor().value(document), "playground")


async def send_message(call: Call, given: arguments.SendMessage) -> Result:
    ops = call.ops
    if not (given.text.strip() or given.answers):
        raise InputError("There is nothing to send. Give text, or answers to what is pending.")
    entry = await agent_called(ops, given.agent)
    if given.conversation_id:
        conversation = await ops.conversations.get(LOCAL, given.conversation_id, brief=True)
    elif given.answers:
        raise InputError("Answers need the conversation_id of the turn that waits for them.")
    else:
        conversation = await ops.conversations.create(LOCAL, NewConversation(agent_id=entry.id))
    if conversation.agent_id != entry.id:
        raise InputError(
            f'That conversation is with "{conversation.agent_name}". Name it, or leave conversation_id out.'
        )
    last = conversation.turns[-1] if conversation.turns else None
    # In the chat a typed "yes" approves, which an assistant could send without meaning that.
    waiting = {each.call_id for each in last.pending if each.kind == "approval"} if last else set()
    deciding = [each for each in given.answers if each.call_id is None or each.call_id in waiting]
    if waiting and not (deciding and all(each.approved is not None for each in deciding)):
        raise InputError(
            'A tool waits for approval, so nothing was sent. Give answers: [{"approved": false}], '
            'or [{"approved": true}] if the user wants it to really run.'
        )
    message = NewTurn(text=given.text, mocks=given.mocks, answers=given.answers, parent_id=last.id if last else None)
    return await _ended(call, ops.turns.send(LOCAL, conversation.id, message))


async def rerun_step(call: Call, given: arguments.RerunStep) -> Result:
    return await _ended(call, call.ops.turns.rerun(LOCAL, given.turn_id, given))


async def get_turn(call: Call, given: arguments.GetTurn) -> Result:
    return _turn_result(await call.ops.turns.get(LOCAL, given.turn_id))


async def get_step(call: Call, given: arguments.GetStep) -> Result:
    turn = await call.ops.turns.get(LOCAL, given.turn_id, brief=True)
    if all(each.id != given.step_id for each in turn.steps):
        raise NotFoundError("This turn has no such step. get_turn lists the ids of its steps.")
    step = await call.ops.inspection.step(TurnPlace(LOCAL, turn.id), given.step_id)
    return Result(step_view(step), _chat_page(turn.conversation_id))


async def search_history(call: Call, given: arguments.SearchHistory) -> Result:
    filters = history.Filters(given.query, empty=False)
    found, cursor = await call.ops.database.read(history.page, LOCAL, filters, given.cursor, _CONVERSATIONS_PER_PAGE)
    conversations = [
        {
            "conversation_id": each.id,
            **each.model_dump(include={"title", "agent_name", "updated_at", "turn_count"}),
            "passages": [passage.model_dump(include={"kind", "text", "turn_id"}) for passage in each.passages],
        }
        for each in found
    ]
    return Result({"conversations": conversations, "next_cursor": cursor}, "playground")


async def get_conversation(call: Call, given: arguments.GetConversation) -> Result:
    found = await call.ops.conversations.get(LOCAL, given.conversation_id, brief=True)
    turns = [
        {"message": turn.input.text, **turn.model_dump(include={"id", "parent_id", "status", "text"})}
        for turn in found.turns
    ]
    return Result(
        {"id": found.id, "title": found.title, "agent": found.agent_name, "turns": turns}, _chat_page(found.id)
    )


async def agent_called(ops: Operations, name: str) -> Entry:
    """One that is listed, or Python of the project's own, which is listed from then on."""
    with suppress(NotFoundError):
        return await ops.database.read(ops.directory.find, LOCAL, name)
    if "${" in name:
        raise InputError("A variable cannot name the agent here. Give a name from list_agents.")
    entries = await ops.database.read(ops.directory.entries, LOCAL)
    if listed := next((each for each in entries if each.name == name), None):
        return listed
    found = await ops.database.read(ops.directory.named_by, LOCAL, name)
    if found.source == "command_line":
        await asyncio.to_thread(guards.check_own_python, ops.workspace.folder, name.strip())
    return await ops.database.write(ops.directory.launch, LOCAL, name)


async def _ended(call: Call, starting: Awaitable[Turn]) -> Result:
    """A call that is cancelled stops its turn."""
    ops = call.ops
    with anyio.CancelScope(shield=True):
        turn = await starting
    try:
        for seconds in count(0, _PROGRESS_EVERY_S):
            if not (live := ops.running.get(turn.id)) or live.ended:
                break
            await call.progress(seconds, None, f"Waiting for the agent, in conversation {turn.conversation_id}")
            with anyio.move_on_after(_PROGRESS_EVERY_S):
                await live.wait()
    finally:
        if (live := ops.running.get(turn.id)) and not live.ended:
            live.run.stop()
    return _turn_result(await ops.turns.get(LOCAL, turn.id))


def _turn_result(turn: Turn) -> Result:
    return Result(turn_view(turn), _chat_page(turn.conversation_id), "get_turn", {"turn_id": turn.id})


def _chat_page(conversation_id: str) -> str:
    return f"playground?{urlencode({'chat': conversation_id})}"
