"""A conversation as JSON, as Markdown, or as the text of a test."""

import asyncio
import re
import textwrap
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.json.deferred import in_blocks
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.turn import Turn
from greenroom.core.turn.recording import TurnRecording
from greenroom.core.turn.step_content import turn_stream
from greenroom.core.turn.transcript import Document
from greenroom.core.values import Json, JsonObject
from greenroom.engine.plan import branch
from greenroom.operations.attachments.stored import all_documents
from greenroom.operations.exports import recorded_turns
from greenroom.operations.exports.archive import ArchiveWriter
from greenroom.operations.exports.markdown import as_markdown
from greenroom.operations.group import OperationGroup
from greenroom.operations.live.running import RunningTurns
from greenroom.store.chat import conversations, recordings, turns
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.testing.authoring import drafting
from greenroom.testing.format.case import OVERRIDES
from greenroom.testing.format.steps import StepSettings
from greenroom.testing.run.agents import context_connection
from greenroom.tracing.replay.recording import Recording
from greenroom.workspace.agents import edits
from greenroom.workspace.agents.entries import Entry

_EMPTY: JsonObject = {"system_prompt": "", "parameters": {}, "messages": [], "tools": []}
_EDITED = (
    "You edited the {} when you ran this again, and a test cannot make that edit. A replay has the replies that you "
    "saw. A live run uses the agent as it is, and may fail until you change the agent's code. Then record it again."
)


class DraftedTest(NamedTuple):
    text: str
    note: str | None
    has_recording: bool
    make_recording: Callable[[], Recording | None]


@dataclass
class Exports(OperationGroup):
    running: RunningTurns

    async def file(
        self,
        scope: Scope,
        conversation_id: str,
        format: Literal["json", "markdown", "test"] = "json",
        up_to: str | None = None,
    ) -> tuple[str | AsyncIterator[bytes], str, str]:
        """Its text, name and media type."""
        record = await self.database.read(conversations.get, scope, conversation_id)
        stem = re.sub(r"\W+", "-", (record.title or "").lower())[:60].strip("-") or "conversation"
        if format == "json":
            blocks = ArchiveWriter(self.database, self.running, scope).written(conversation_id)
            return blocks, f"{stem}.json", "application/json"
        stored = await self.database.read(turns.of_conversation, conversation_id, brief=True)
        if up_to and all(turn.id != up_to for turn in stored):
            raise InputError("up_to names no turn of this conversation. Leave it out to export up to the latest.")
        if format == "test":
            test = await self.as_test(scope, conversation_id, up_to)
            return test.text, f"{stem}.greenroom.yaml", "application/yaml"
        page = as_markdown(record, await self.running.as_of_now(stored, brief=True), up_to)
        return page, f"{stem}.md", "text/markdown"

    async def with_whole_turns(self, scope: Scope, conversation_id: str) -> AsyncIterator[bytes]:
        """The JSON of a Conversation, a step at a time."""

        def read(connection: Connection) -> tuple[ConversationRecord, Sequence[str]]:
            return conversations.get(connection, scope, conversation_id), turns.ids(connection, conversation_id)

        record, turn_ids = await self.database.read(read)
        yield f'{record.model_dump_json()[:-1]},"turns":['.encode()
        for number, turn_id in enumerate(turn_ids):
            async for block in in_blocks(turn_stream(await self.running.deferred(scope, turn_id)), "," * bool(number)):
                yield block
        yield b"]}"

    async def as_test(self, scope: Scope, conversation_id: str, up_to: str | None = None) -> DraftedTest:
        """The branch that ends in the turn `up_to`, or in the latest."""

        def read(connection: Connection) -> tuple[ConversationRecord, list[Turn], dict[str, Document], Entry | None]:
            record = conversations.get(connection, scope, conversation_id)
            stored = turns.of_conversation(connection, conversation_id, brief=True)
            if not stored:
                raise InputError("The conversation is empty. Send a message first.")
            if up_to and all(turn.id != up_to for turn in stored):
                raise NotFoundError("This conversation has no such turn. Reload it, and export again.")
            documents, entry = all_documents(connection, conversation_id), None
            with suppress(InputError):  # the agent has been deleted, or lacks a variable
                entry = self.directory.find(connection, scope, record.agent_id)
                redactor = Redactor.for_target(self.directory.target(connection, scope, entry))
                documents = {key: drafting.without_secrets(each, redactor) for key, each in documents.items()}
            return record, branch(stored, up_to or stored[-1].id), documents, entry

        record, shown, documents, entry = await self.database.read(read)
        kept = await self.database.read(self._recordings, scope, shown)
        shown = await self.running.as_of_now(shown, brief=True)
        # Of all the steps' content, a test needs only the tool outcomes that the user set.
        shown = [
            await self.running.deferred(scope, each.id) if any(step.edited for step in each.steps) else each
            for each in shown
        ]
        shown = recorded_turns.as_tested(shown, kept)
        name, note = drafting.title(record.title or shown[0].input.text), None
        if edited := recorded_turns.edits_beyond_a_test(shown, kept):
            name, note = f"{name} (saved with an edited {edited})", _EDITED.format(edited)
        used = _overrides(record, entry, shown)
        first = {key: value for key, value in used[0].items() if value is not None}
        first |= _with_variables({key: value for key, value in first.items() if key == "state"}, scope)
        changes = [
            {key: value for key, value in now.items() if key in StepSettings.model_fields and value != before[key]}
            for before, now in pairwise([used[0], *used])
        ]
        settings = {**_agent(scope, record, entry, shown), **first}
        if entry and (launched := context_connection(self.workspace, entry.agent)):
            settings["connection"] = launched.model_dump(exclude_defaults=True)
        text = await asyncio.to_thread(drafting.draft, name, settings, shown, changes, documents)
        comment = "".join(f"# {line}\n" for line in textwrap.wrap(note or "", 110))
        return DraftedTest(
            comment + text,
            note,
            recorded_turns.can_replay(shown, kept),
            partial(recorded_turns.replay_recording, shown, kept),
        )

    def _recordings(self, connection: Connection, scope: Scope, shown: Sequence[Turn]) -> dict[str, TurnRecording]:
        """Only a laptop has any use for them, and there they are the user's own."""
        found = {}
        for turn in shown if scope.is_local else ():
            with suppress(InputError):  # the key is lost
                if recording := recordings.get(connection, self.workspace.vault, turn.id, deferred=True):
                    found[turn.id] = recording
        return found


def _agent(scope: Scope, record: ConversationRecord, entry: Entry | None, shown: Sequence[Turn]) -> JsonObject:
    settings: JsonObject = {"agent": record.agent_name if entry is None else entry.name}
    connection: JsonObject = {}
    # An agent of the project's files is found in CI too. One that lives in the database is not.
    if entry and (entry.source == "address" or (entry.source == "saved" and scope.is_local)):
        connection = {name: value for name, value in edits.masked(entry.agent).items() if value != {}}
        if entry.source == "address":
            address = connection.pop("url")
            settings["agent"] = address.partition("?")[0] if MASK.search(address) else address
            connection |= {} if settings["agent"] == address else {"url": address}
        if protocols := [turn.protocol for turn in shown if turn.protocol and not turn.agent.get("provider")]:
            connection.setdefault("protocol", protocols[-1])
    if connection := _with_variables(connection, scope):
        settings["connection"] = connection
    return settings


def _overrides(record: ConversationRecord, entry: Entry | None, shown: Sequence[Turn]) -> list[JsonObject]:
    """For each turn, what it used of the settings that the conversation has set or that changed on the way.

    None is the agent's own. A turn has its settings with their secrets masked.
    """
    chosen = {*record.overrides, *(["provider"] if record.mode == "model" else [])}
    first = shown[0].agent
    chosen |= {name for name in StepSettings.model_fields for turn in shown if turn.agent.get(name) != first.get(name)}
    # A turn does not list what was emptied, such as the tools.
    emptied = {name: value for name, value in _EMPTY.items() if entry is None or getattr(entry.agent, name)}
    return [{name: turn.agent.get(name, emptied.get(name)) for name in OVERRIDES if name in chosen} for turn in shown]


def _with_variables(value: Json, scope: Scope) -> Json:
    """A secret becomes the variable that will hold it. A team server reads none, so there it is left out."""
    if isinstance(value, dict):
        masked = {k for k, v in value.items() if not isinstance(v, dict) and MASK.search(jsontext.as_text(v))}
        return {key: _with_variables(item, scope) for key, item in value.items() if scope.is_local or key not in masked}
    if isinstance(value, list):
        return [_with_variables(item, scope) for item in value]
    return MASK.sub(r"${\1}", value) if isinstance(value, str) else value
