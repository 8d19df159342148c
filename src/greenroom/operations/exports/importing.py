"""Reads a JSON export back. It may come from anyone, so nothing in it is taken on trust."""

import asyncio
import base64
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.turn import Failure, Turn
from greenroom.core.turn.trace_room import bulky_fields
from greenroom.core.turn.wire import ExchangeSet, FrameAdded, WireRecord
from greenroom.core.validation import ModelT, validated
from greenroom.core.values import JsonObject, new_conversation_id, new_id, timestamp
from greenroom.documents.reading import CheckedFile
from greenroom.operations.attachments.extraction import Extractions, new_attachment
from greenroom.operations.conversations import Overrides
from greenroom.operations.exports.archive import FORMAT, NEWEST_VERSION, Archive, ArchivedFile
from greenroom.operations.exports.sharing import (
    DAMAGED,
    DEEPEST,
    OF_EXCHANGE,
    OF_FRAME,
    OF_TURN,
    Joiner,
    exchanges_in,
    objects_in,
)
from greenroom.operations.group import OperationGroup
from greenroom.operations.turns import COPIED_TURN
from greenroom.project import textfile
from greenroom.store.chat import attachments, held_sessions, imports
from greenroom.store.chat.conversations import USABLE_ID, ConversationRecord

#: Of the turns' own shared fields, which are all in memory at once.
_MOST_STATE = 500_000_000
# The rest of a file's record is worked out again from its bytes.
_FILE_STATE = {"status", "error", "error_kind", "used_ocr", "left_out", "text", "in_context", "set_aside", "created_at"}
_COPY_A_SESSION = ("adk", "cloudflare")
_UNFINISHED = Failure(kind="interrupted", message="This turn was still running when the conversation was exported.")


@dataclass
class Imports(OperationGroup):
    extractions: Extractions

    async def add(self, scope: Scope, data: bytes, agent_id: str | None) -> ConversationRecord:
        archive, bodies = await asyncio.to_thread(_read, data)
        files = [await self._checked(file) for file in archive.files]

        def write(connection: Connection) -> ConversationRecord:
            is_anothers = _reaches_anothers_session(connection, scope, archive)
            ids = _ids(connection, archive, may_keep=not is_anothers)
            detached = {"session": None} if is_anothers else {}
            turns = [
                _renamed(turn, ids[archive.conversation.id], ids).model_copy(update=detached) for turn in archive.turns
            ]
            record = archive.conversation.model_copy(
                update={
                    **self._agent(connection, scope, archive.conversation, agent_id),
                    **detached,
                    "id": ids[archive.conversation.id],
                    "turn_count": len(turns),
                    "failed": any(turn.status == "failed" for turn in turns),
                    "shared": False,
                    # Someone else's file must not decide which host gets this agent's prompt.
                    "overrides": {
                        name: value
                        for name, value in archive.conversation.overrides.items()
                        if not (name == "provider" and "://" in str(value))
                    },
                    "mine": True,
                    # It goes to the top of the history, and retention counts from today.
                    "updated_at": timestamp(),
                }
            )
            imports.add(connection, scope, record, turns, bodies)
            for old, file in zip(archive.files, files, strict=True):
                kept = old.model_dump(include=_FILE_STATE)
                unfinished = attachments.INTERRUPTED if old.status == "extracting" else {}
                attachment = new_attachment(ids[old.id], record.id, file).model_copy(update={**kept, **unfinished})
                attachments.add(connection, attachment, file.data, file.preview)
            return record

        return await self.database.write(write)

    async def _checked(self, file: ArchivedFile) -> CheckedFile:
        config = self.workspace.config.current()
        if not config.uploads:
            raise InputError("The export holds files, and file uploads are switched off. Switch them on in Settings.")
        try:
            data = base64.b64decode(file.data, validate=True)
        except ValueError:
            raise InputError(f"{DAMAGED}: a file's data is not base64. Export it again.") from None
        return await self.extractions.check(file.name, data, config.limits)

    def _agent(
        self, connection: Connection, scope: Scope, conversation: ConversationRecord, chosen: str | None
    ) -> JsonObject:
        """With no such agent here, the conversation can still be read."""
        for known_as in (chosen,) if chosen else (conversation.agent_id, conversation.agent_name):
            try:
                entry = self.directory.find(connection, scope, known_as)
                return {"agent_id": entry.id, "agent_name": entry.name}
            except NotFoundError:
                if chosen:
                    raise
        return {}


def _read(data: bytes) -> tuple[Archive, imports.Bodies]:
    """A step's or an exchange's shared fields are joined only for as long as it takes to pack them."""
    value = _parse(data)
    joiner = Joiner(value)
    for turn in objects_in(value, "turns"):
        turn |= joiner.joined(turn, OF_TURN)
        if joiner.size > _MOST_STATE:
            raise InputError(
                f"The turns' states and settings are over {_MOST_STATE // 10**6} MB. Import a shorter export."
            )
    for frame in (frame for exchange in exchanges_in(value) for frame in objects_in(exchange, "frames")):
        if "shared" in frame:
            frame["data"] = ""
    archive, bodies = _checked_archive(value), imports.Bodies()

    def whole(model: ModelT, fields: JsonObject, names: Collection[str]) -> ModelT:
        return validated(type(model), joiner.joined(fields, names), DAMAGED) if "shared" in fields else model

    def records(turn_id: str) -> Iterator[WireRecord]:
        for exchange, fields in zip(archive.wire.get(turn_id, []), objects_in(value.get("wire"), turn_id), strict=True):
            yield ExchangeSet(exchange.id, whole(exchange, fields, OF_EXCHANGE).model_dump(exclude={"frames"}))
            for pair in zip(exchange.frames, objects_in(fields, "frames"), strict=True):
                yield FrameAdded(exchange.id, **dict(whole(*pair, OF_FRAME)))

    for each, turn in zip(archive.turns, value["turns"], strict=True):
        pairs = zip(each.steps, objects_in(turn, "steps"), strict=True)
        bodies.add_turn((whole(step, fields, bulky_fields(step)) for step, fields in pairs), records(each.id))
    return archive, bodies


def _parse(data: bytes) -> JsonObject:
    try:
        value = jsontext.loads(textfile.decode(data), DEEPEST)
    except jsontext.TooDeepError:
        raise InputError(f"{DAMAGED}: it is deeper than limits.nesting_depth can be. Export it again.") from None
    except ValueError as error:
        raise InputError(f"The file is not whole JSON ({error}). Export the conversation as JSON again.") from None
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise InputError("This is not a conversation that Greenroom exported. Choose a file exported as JSON.")
    if isinstance(version := value.get("version"), int) and version > NEWEST_VERSION:
        raise InputError(f"The export has version {version}, newer than this Greenroom reads. Upgrade Greenroom.")
    cleaned: JsonObject = jsontext.clean(value)
    return cleaned


def _checked_archive(value: JsonObject) -> Archive:
    archive = validated(Archive, value, DAMAGED)
    # Overrides are laid over an agent's settings, so any other key could name an address or a program.
    validated(Overrides, archive.conversation.overrides, f"{DAMAGED}: overrides")
    seen: set[str | None] = {None}
    for turn in archive.turns:
        if turn.parent_id not in seen:
            raise InputError(f"{DAMAGED}: a turn follows one that does not come before it. Export it again.")
        seen.add(turn.id)
    if len(set(_own_ids(archive))) < len(_own_ids(archive)):
        raise InputError(f"{DAMAGED}: an id is used twice. Export it again.")
    try:
        for each in (archive.conversation.created_at, *(turn.started_at for turn in archive.turns)):
            datetime.fromisoformat(each)
    except ValueError:
        raise InputError(f"{DAMAGED}: a time is not in ISO 8601. Export it again.") from None
    return archive


def _own_ids(archive: Archive) -> list[str]:
    return [archive.conversation.id, *(turn.id for turn in archive.turns), *(file.id for file in archive.files)]


def _reaches_anothers_session(connection: Connection, scope: Scope, archive: Archive) -> bool:
    """Going on in it would show what its owner has said since, and add to it."""
    handles = [each for each in (archive.conversation.session, *(turn.session for turn in archive.turns)) if each]
    ids = {archive.conversation.id, *(str(handle["id"]) for handle in handles if handle.get("id"))}
    names = {str(handle.get(key, "")) for handle in handles for key in ("app", "user", "id")}
    taken = held_sessions.of_other_people(connection, scope, list(ids))
    return bool(taken) or held_sessions.names_someone_else(connection, scope, *names)


def _ids(connection: Connection, archive: Archive, *, may_keep: bool) -> dict[str, str]:
    """An agent that holds the history knows messages by their ids, so they change only where they must."""
    own = _own_ids(archive)
    if may_keep and all(map(USABLE_ID.fullmatch, own)) and not imports.any_taken(connection, own):
        return {each: each for each in own}
    return {**{each: new_id() for each in own}, archive.conversation.id: new_conversation_id()}


def _renamed(turn: Turn, conversation_id: str, ids: Mapping[str, str]) -> Turn:
    files = [file.model_copy(update={"id": ids.get(file.id, file.id)}) for file in turn.input.files]
    return turn.model_copy(
        update={
            "id": ids[turn.id],
            "conversation_id": conversation_id,
            "parent_id": None if turn.parent_id is None else ids[turn.parent_id],
            "session": _session(turn, ids[turn.id]),
            "input": turn.input.model_copy(update={"files": files}),
            # Spans find their turn by its trace id, and must not find a copy.
            "trace_id": secrets.token_hex(16),
            **({"status": "failed", "error": _UNFINISHED} if turn.status == "running" else {}),
        }
    )


def _session(turn: Turn, own_id: str) -> JsonObject | None:
    """Other agents that hold the history are left alone: they branch by running the earlier tools again."""
    if turn.session and own_id != turn.id and turn.protocol in _COPY_A_SESSION:
        return {**turn.session, COPIED_TURN: own_id}
    return turn.session
